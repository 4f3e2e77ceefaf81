//! The builder's constants and instructions.

use phinery_ir as ir;
use phinery_ir::Row;

use crate::{Block, Builder, Error, Global, Opcode, Predicate, Result, Type, Value};

impl Builder<'_> {
    /// An integer constant, cut to the width of `ty`; in every lane if that is a vector.
    pub fn int(&mut self, ty: Type, value: i128) -> Result<Value> {
        let cx = &self.module.cx;
        if !matches!(cx.lane_type(ty.0).int_width(), Some(width) if width <= 128 || value >= 0) {
            return Err(Error::invalid(format!("{value} cannot be made a value of type `{}`", self.type_name(ty.0))));
        }
        Ok(Value(self.body.to_mut().constant(cx, cx.int_const(ty.0, value as u128))))
    }

    /// A `double` constant, or a `float` one that is rounded to nearest.
    pub fn float(&mut self, ty: Type, value: f64) -> Result<Value> {
        let bits = match ty {
            Type::DOUBLE => value.to_bits().into(),
            Type::FLOAT => (value as f32).to_bits().into(),
            _ => {
                return Err(Error::invalid(format!(
                    "{value} cannot be made a value of type `{}`",
                    self.type_name(ty.0)
                )));
            }
        };
        Ok(Value(self.body.to_mut().float(ty.0, bits)))
    }

    /// The value of any type whose bits are all zero, such as `null`.
    pub fn zero(&mut self, ty: Type) -> Result<Value> {
        let ty = self.value_type(ty)?;
        Ok(Value(self.body.to_mut().zero(&self.module.cx, ty)))
    }

    /// A global's address.
    pub fn address_of(&mut self, global: Global) -> Value {
        Value(self.body.to_mut().global(global.0, self.module.global(global.0).pointer_type()))
    }

    /// Arithmetic, a shift or a bitwise operation, from [`Opcode::Add`] to [`Opcode::FRem`]. Integers wrap.
    pub fn binary(&mut self, op: Opcode, left: Value, right: Value) -> Result<Value> {
        if !op.inner().is_binary() {
            return Err(Error::invalid(format!("`{}` is not a binary operation", op.name())));
        }
        self.add(Row::new(op.inner(), self.body.ty(left.0), &[]), &[left, right])
    }

    /// A conversion, from [`Opcode::Trunc`] to [`Opcode::AddrSpaceCast`].
    pub fn cast(&mut self, op: Opcode, value: Value, to: Type) -> Result<Value> {
        if !op.inner().is_cast() {
            return Err(Error::invalid(format!("`{}` is not a cast", op.name())));
        }
        self.add(Row::new(op.inner(), self.value_type(to)?, &[]), &[value])
    }

    /// An `icmp` or an `fcmp`, as the predicate says.
    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Result<Value> {
        let ty = self.module.cx.with_lane_type(self.body.ty(left.0), ir::Type::I1);
        self.add(predicate.row(ty, left.0, right.0), &[left, right])
    }

    /// One of two values, without a branch.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Result<Value> {
        self.add(Row::new(ir::Opcode::Select, self.body.ty(if_true.0), &[]), &[condition, if_true, if_false])
    }

    /// A stack slot for one value of type `ty`.
    pub fn alloca(&mut self, ty: Type) -> Result<Value> {
        let (cx, one) = (&self.module.cx, self.int(Type::I32, 1)?);
        let pointer = ir::Type::pointer(cx.layout.alloca_address_space());
        self.add(Row::alloca(pointer, ty.0, one.0, ir::StackSlot::aligned(cx.preferred_align(ty.0))), &[one])
    }

    /// Reads a value from an address that has the alignment of its type.
    pub fn load(&mut self, ty: Type, address: Value) -> Result<Value> {
        self.add(Row::load(ty.0, address.0, self.module.cx.abi_align(ty.0)), &[address])
    }

    /// Writes a value to an address that has the alignment of its type.
    pub fn store(&mut self, address: Value, value: Value) -> Result<()> {
        self.add(Row::store(address.0, value.0, self.module.cx.abi_align(self.body.ty(value.0))), &[address, value])
            .map(drop)
    }

    /// A `getelementptr`: the first index steps over whole values of type `ty`, and the others into one.
    pub fn element_address(&mut self, ty: Type, base: Value, indices: &[Value]) -> Result<Value> {
        self.add(Row::gep(self.body.ty(base.0), ty.0, &[]), &[&[base], indices].concat())
    }

    /// A member of a struct or an array.
    pub fn extract(&mut self, aggregate: Value, index: u32) -> Result<Value> {
        let (cx, whole) = (&self.module.cx, self.body.ty(aggregate.0));
        let member = cx.member_type(whole, index.into()).unwrap_or(whole);
        self.add(Row::member(cx, ir::Opcode::ExtractValue, member, &[], &[index]), &[aggregate])
    }

    /// A struct or an array with one member replaced.
    pub fn insert(&mut self, aggregate: Value, index: u32, member: Value) -> Result<Value> {
        self.add(
            Row::member(&self.module.cx, ir::Opcode::InsertValue, self.body.ty(aggregate.0), &[], &[index]),
            &[aggregate, member],
        )
    }

    /// Calls a function of the module, with its own signature and calling convention.
    pub fn call(&mut self, function: Global, arguments: &[Value]) -> Result<Value> {
        let global = self.module.global(function.0);
        let callee = global.as_function().ok_or_else(|| {
            Error::invalid(format!("`@{}` is not a function", self.module.name(function.0).escape_ascii()))
        })?;
        let site = ir::CallSiteData { convention: callee.convention, ..ir::CallSiteData::plain(global.value_type) };
        let address = self.address_of(function);
        self.add_call(site, callee.intrinsic, address, arguments)
    }

    /// Calls the C function at `address`, whose parameters have the types of `arguments`.
    pub fn call_indirect(&mut self, address: Value, arguments: &[Value], result: Type) -> Result<Value> {
        let params: Vec<_> = arguments
            .iter()
            .map(|&argument| self.value_type(self.function().type_of(argument)))
            .collect::<Result<_>>()?;
        let site = ir::CallSiteData::plain(self.module.cx.function_type(result.0, &params, false));
        self.add_call(site, ir::Intrinsic::None, address, arguments)
    }

    fn add_call(
        &mut self,
        site: ir::CallSiteData,
        intrinsic: ir::Intrinsic,
        callee: Value,
        arguments: &[Value],
    ) -> Result<Value> {
        let cx = &self.module.cx;
        let row =
            Row::call(ir::Opcode::Call, cx.signature(site.signature).result, cx.intern_call_site(site), intrinsic);
        self.add(row, &[&[callee], arguments].concat())
    }

    /// Ends the block by returning.
    pub fn ret(&mut self, result: Option<Value>) -> Result<()> {
        self.terminate(ir::Opcode::Ret, result.as_slice(), &[])
    }

    /// Ends a block that control never reaches the end of.
    pub fn unreachable(&mut self) -> Result<()> {
        self.terminate(ir::Opcode::Unreachable, &[], &[])
    }

    /// Ends the block with a jump that passes `arguments` for the target's parameters.
    pub fn jump(&mut self, target: Block, arguments: &[Value]) -> Result<()> {
        self.terminate(ir::Opcode::Jump, &[], &[(target, arguments)])
    }

    /// Ends the block with a choice of two edges, each a target and its arguments. The targets may be the same.
    pub fn branch(&mut self, condition: Value, if_true: (Block, &[Value]), if_false: (Block, &[Value])) -> Result<()> {
        self.terminate(ir::Opcode::Branch, &[condition], &[if_true, if_false])
    }

    /// Ends the block with a choice of edges by an integer. Each case is a number, a target and its arguments.
    pub fn switch(
        &mut self,
        value: Value,
        default: (Block, &[Value]),
        cases: &[(i128, Block, &[Value])],
    ) -> Result<()> {
        let (ty, mut operands, mut edges) = (self.function().type_of(value), vec![value], vec![default]);
        for &(number, target, arguments) in cases {
            operands.push(self.int(ty, number)?);
            edges.push((target, arguments));
        }
        self.terminate(ir::Opcode::Switch, &operands, &edges)
    }

    fn terminate(&mut self, op: ir::Opcode, operands: &[Value], edges: &[(Block, &[Value])]) -> Result<()> {
        let inputs: Vec<_> =
            edges.iter().map(|&(target, arguments)| self.phi_inputs(target, arguments)).collect::<Result<_>>()?;
        self.add(Row::new(op, ir::Type::VOID, &[]), operands)?;
        for ((target, _), inputs) in edges.iter().zip(inputs) {
            self.body.to_mut().add_edge(self.block, target.0, &inputs);
        }
        Ok(())
    }

    /// What a new edge gives each phi of `target`. Those that take inputs by predecessor get them when the builder finishes.
    fn phi_inputs(&mut self, target: Block, arguments: &[Value]) -> Result<Vec<ir::Value>> {
        let phis: Vec<_> = self.body.phis(target.0).collect();
        let wanted = phis.iter().filter(|phi| !self.labelled.contains_key(phi)).count();
        if wanted != arguments.len() {
            return Err(Error::invalid(format!(
                "the block has {wanted} parameters, but the edge passes {} arguments",
                arguments.len()
            )));
        }
        let mut arguments = arguments.iter();
        let input = |phi: ir::Inst| {
            let ty = self.body.ty(phi);
            match (!self.labelled.contains_key(&phi)).then(|| arguments.next()).flatten() {
                Some(&argument) => self.expect_type(argument, ty, "an edge's argument").map(|()| argument.0),
                None => Ok(self.body.to_mut().poison(ty)),
            }
        };
        phis.into_iter().map(input).collect()
    }
}
