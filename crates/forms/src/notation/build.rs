//! Builds a body from a sketch whose types are known.
//!
//! Names go through LLVM's parser, so that both spellings share them. A mutable register is at first an operand like any
//! other, since it may be declared further down; the reads are put in at the end.

use phinery_ir::{
    Block, Body, CallSiteData, Edge, Flags, FloatPredicate, GlobalId, Inst, Intrinsic, Opcode, Row, StackSlot, Type,
    Value,
};
use phinery_text::Result;
use phinery_text::read::{Cursor, Parser};
use rustc_hash::FxHashMap;

use super::expression::{Kind, NodeId};
use super::infer::{Guess, Types};
use super::sketch::{self, Register, Sketch, Statement};
use super::tokens::Operation;
use crate::{latest, map_recorded_values, rebuild_blocks};

struct Builder<'a, 'm, 'p> {
    parser: &'p mut Parser<'a, 'm>,
    sketch: &'p Sketch<'a>,
    types: &'p Types,
    /// What each node has given.
    values: Vec<Option<Value>>,
    /// Each block's parameters.
    params: Vec<(Block, Vec<Inst>)>,
    edge_args: FxHashMap<Edge, Vec<Value>>,
    /// Where each phi without labels stands.
    latest_starts: FxHashMap<Inst, usize>,
}

pub fn body<'a>(parser: &mut Parser<'a, '_>, sketch: &Sketch<'a>, types: &Types) -> Result<()> {
    parser.allow_edge_arguments();
    // An entry cannot be jumped to, but the first block of the notation can.
    let first = &sketch.blocks[0];
    if sketch.blocks.iter().flat_map(|block| &block.targets).any(|target| target.name == first.name) {
        let entry = parser.body.add_block();
        let target = parser.named_block(first.start, first.name.clone())?;
        parser.body.append_jump(entry, target, &[]);
    }
    let values = vec![None; sketch.nodes.len()];
    let mut builder = Builder {
        parser,
        sketch,
        types,
        values,
        params: Vec::new(),
        edge_args: FxHashMap::default(),
        latest_starts: FxHashMap::default(),
    };
    sketch.blocks.iter().try_for_each(|block| builder.block(block))?;
    builder.parser.finish_body()?;
    builder.pass_arguments();
    builder.check_phis()?;
    builder.insert_reads();
    Ok(())
}

impl<'a> Builder<'a, '_, '_> {
    fn block(&mut self, written: &sketch::Block<'a>) -> Result<()> {
        let block = self.parser.define_block(written.start, Some(written.name.clone()))?;
        let params = written.params.iter().map(|param| self.param(block, param)).collect::<Result<_>>()?;
        self.params.push((block, params));
        written.statements.iter().try_for_each(|statement| self.statement(block, statement))?;
        self.parser.add_edges(block);
        let has_edges = !self.parser.take_edge_places().is_empty();
        for (index, target) in written.targets.iter().enumerate() {
            if !has_edges {
                let to = self.parser.named_block(target.start, target.name.clone())?;
                self.parser.body.add_bare_edge(block, to);
            }
            self.edge_args.insert(Edge::new(block, index), self.operands(&target.args).collect());
        }
        Ok(())
    }

    fn param(&mut self, block: Block, param: &sketch::Param) -> Result<Inst> {
        let parser = &mut *self.parser;
        let name = self.sketch.registers[param.register].name.clone();
        let phi = parser.define(
            param.start,
            Some(name),
            block,
            Row::new(Opcode::Phi, self.types.register(param.register), &[]),
        )?;
        parser.seek(param.start);
        parser.skip_token();
        parser.track(phi, param.start);
        if let Some(qualifiers) = param.qualifiers {
            parser.seek(qualifiers);
            parser.body[phi].flags = parser.flags(Opcode::Phi);
            if parser.eat(b',') || parser.peek() == b'!' {
                parser.attachments(phi)?;
            }
            parser.expect(b']')?;
        }
        Ok(phi)
    }

    fn operands(&self, args: &[NodeId]) -> impl Iterator<Item = Value> {
        args.iter().filter_map(|&arg| self.values[arg])
    }

    fn statement(&mut self, block: Block, statement: &Statement) -> Result<()> {
        let sketch = self.sketch;
        let root = statement.root();
        self.parser.seek(statement.records);
        self.parser.debug_records()?;
        for id in statement.nodes.start..root {
            self.values[id] = Some(self.value(block, id, statement)?);
        }
        let result = statement.result.map(|id| &sketch.registers[id]);
        let is_declaration = matches!(sketch.nodes[root].kind, Kind::Mutable(_));
        let inst = match result {
            Some(register) if register.is_mutable && !is_declaration => self.assignment(block, statement, register)?,
            _ => {
                let row = match self.leaf(root)? {
                    Some(value) => Row::new(Opcode::Copy, self.types.node(root), &[value]),
                    None => self.row(root, statement)?,
                };
                match result {
                    Some(register) => self.parser.define(statement.start, Some(register.name.clone()), block, row)?,
                    None => self.parser.body.append(block, row),
                }
            }
        };
        if self.parser.body.op(inst) == Opcode::Latest {
            self.latest_starts.insert(inst, sketch.nodes[root].start);
        }
        self.parser.seek(statement.end);
        self.parser.finish_instruction(statement.start, inst)
    }

    /// A statement whose result goes in a mutable register. Returns the instruction that its attachments belong to.
    fn assignment(&mut self, block: Block, statement: &Statement, register: &Register<'a>) -> Result<Inst> {
        let root = statement.root();
        let kind = self.sketch.nodes[root].kind;
        if matches!(kind, Kind::Llvm(op, _) if op.is_terminator() || op == Opcode::Phi) {
            let message = "this instruction's result cannot go in a mutable register";
            return Err(self.parser.error_at(statement.start, message));
        }
        let value = self.value(block, root, statement)?;
        let register = self.parser.named_value(statement.start, register.name.clone(), self.types.node(root))?;
        let assign = self.parser.body.append(block, Row::new(Opcode::Assign, Type::VOID, &[register, value]));
        self.parser.seek(statement.end);
        self.parser.track(assign, statement.start);
        Ok(self.parser.body.as_inst(value).filter(|_| !is_leaf(kind)).unwrap_or(assign))
    }

    /// Evaluates a node that has no name.
    fn value(&mut self, block: Block, id: NodeId, statement: &Statement) -> Result<Value> {
        if let Some(value) = self.leaf(id)? {
            return Ok(value);
        }
        let row = self.row(id, statement)?;
        if row.ty.is_void() {
            return Err(self.parser.error_at(self.sketch.nodes[id].start, "this function returns nothing"));
        }
        let inst = self.parser.body.append(block, row);
        self.parser.seek(statement.end);
        self.parser.track(inst, statement.start);
        Ok(inst.value())
    }

    /// The value of a node that needs no instruction.
    fn leaf(&mut self, id: NodeId) -> Result<Option<Value>> {
        let node = &self.sketch.nodes[id];
        let ty = self.types.node(id);
        let parser = &mut *self.parser;
        parser.seek(node.start);
        match node.kind {
            Kind::Register(register) => {
                parser.named_value(node.start, self.sketch.registers[register].name.clone(), ty).map(Some)
            }
            Kind::Literal(Guess::Integer) => integer_literal(parser, ty).map(Some),
            // LLVM would take a switch's `true:` for a label.
            Kind::Typed(Type::I1) if matches!(parser.letters(), b"true" | b"false") => {
                Ok(Some(parser.body.bool(parser.peek() == b't')))
            }
            Kind::Literal(_) | Kind::Typed(_) => parser.value(ty).map(Some),
            _ => Ok(None),
        }
    }

    /// The instruction for a node whose arguments have their values. The parser is at its start.
    fn row(&mut self, id: NodeId, statement: &Statement) -> Result<Row> {
        let node = &self.sketch.nodes[id];
        let ty = self.types.node(id);
        let cx = self.parser.cx;
        let mut operands: Vec<Value> = self.operands(&node.args).collect();
        let body = &mut self.parser.body;
        let is_float = operands.first().is_some_and(|&first| cx.lane_type(body.ty(first)).is_float());
        let row = match (node.kind, &operands[..]) {
            (Kind::Operation(Operation::Binary(int, float)), _) => {
                Row::new(if is_float { float } else { int }, ty, &[])
            }
            (Kind::Operation(Operation::Compare(int, float)), &[left, right]) => match (int, float) {
                (Some(predicate), _) if !is_float || float.is_none() => Row::icmp(predicate, ty, left, right),
                (_, predicate) => Row::fcmp(predicate.unwrap_or(FloatPredicate::False), ty, left, right),
            },
            (Kind::Negate, _) if is_float => Row::new(Opcode::FNeg, ty, &[]),
            (Kind::Negate, _) => {
                operands.insert(0, body.zero(cx, ty));
                Row::new(Opcode::Sub, ty, &[])
            }
            (Kind::Cast(op) | Kind::Terminator(op), _) => Row::new(op, ty, &[]),
            (Kind::Select, _) => Row::new(Opcode::Select, ty, &[]),
            (Kind::Latest, _) => Row::new(Opcode::Latest, ty, &[]),
            (Kind::Mutable(_), _) => Row::new(Opcode::Mutable, ty, &[]),
            (Kind::Load, &[address]) => Row::load(ty, address, cx.abi_align(ty)),
            (Kind::Store, &[address, value]) => Row::store(address, value, cx.abi_align(body.ty(value))),
            (Kind::Alloca(_), count) => return Ok(self.variable_slot(ty, count.first().copied(), statement)),
            (Kind::Call(callee), args) => return Ok(self.direct_call(ty, callee, args)),
            _ => {
                let row = self.parser.instruction()?;
                return row.ok_or_else(|| self.parser.error_at(node.start, "expected an instruction"));
            }
        };
        Ok(body.with_operands(row.with_flags(node.flags), &operands))
    }

    fn variable_slot(&mut self, ty: Type, count: Option<Value>, statement: &Statement) -> Row {
        let cell = statement.result.map_or(Type::I64, |register| self.types.cell(register));
        let slot = StackSlot::aligned(self.parser.cx.preferred_align(cell));
        let body = &mut self.parser.body;
        // LLVM's text leaves a count of one out only if it is an `i32`.
        let count = count.filter(|&count| body.as_int(count) != Some(1)).unwrap_or_else(|| body.int(Type::I32, 1));
        Row::alloca(ty, cell, count, slot).with_flags(Flags::VARIABLE)
    }

    fn direct_call(&mut self, ty: Type, id: GlobalId, args: &[Value]) -> Row {
        let callee = self.parser.module.global(id);
        let function = callee.as_function();
        let convention = function.map(|function| function.convention).unwrap_or_default();
        let intrinsic = function.map_or(Intrinsic::None, |function| function.intrinsic);
        let site =
            self.parser.cx.intern_call_site(CallSiteData { convention, ..CallSiteData::plain(callee.value_type) });
        let body = &mut self.parser.body;
        let operands = [&[body.global(id, callee.pointer_type())], args].concat();
        body.with_operands(Row::call(Opcode::Call, ty, site, intrinsic), &operands)
    }

    fn pass_arguments(&mut self) {
        let body = &mut self.parser.body;
        for (block, params) in &self.params {
            for (position, &phi) in params.iter().enumerate() {
                let inputs: Vec<Value> = body.preds(*block).iter().map(|edge| self.edge_args[edge][position]).collect();
                body.set_operands(phi, &inputs);
            }
        }
    }

    fn check_phis(&self) -> Result<()> {
        let body = &self.parser.body;
        let error = |phi, message| Err(self.parser.error_at(self.latest_starts[&phi], message));
        for phi in body.all_insts().filter(|&inst| body.op(inst) == Opcode::Latest) {
            if body.operands(phi).iter().any(|&operand| body.op(operand) == Opcode::Mutable) {
                return error(phi, "a phi chooses between immutable registers");
            }
            if body.operands(phi).iter().filter(|&&operand| body.op(operand).is_leaf()).count() > 1 {
                return error(phi, "constants and parameters are all assigned on entry, so a phi can have only one");
            }
        }
        latest::first_unassigned(body)
            .map_or(Ok(()), |phi| error(phi, "this phi can run before any of its operands is assigned"))
    }

    /// Reads each mutable register just before it is used: for a phi, at the end of the block that the input comes from.
    fn insert_reads(&mut self) {
        if !self.sketch.registers.iter().any(|register| register.is_mutable) {
            return;
        }
        let Parser { body, places, .. } = &mut *self.parser;
        let spans: FxHashMap<Inst, _> = places.iter().cloned().collect();
        rebuild_blocks(body, |body, block, inst| {
            let mut read = |body: &mut Body, value: Value| {
                if body.op(value) != Opcode::Mutable {
                    return value;
                }
                let read = body.append(block, Row::new(Opcode::Read, body.ty(value), &[value]));
                places.extend(spans.get(&inst).map(|span| (read, span.clone())));
                read.value()
            };
            let count = body.operands(inst).len();
            let read_here = match body.op(inst) {
                Opcode::Phi => 0..0,
                // Its first operand is the register that it writes.
                Opcode::Assign => 1..count,
                _ => 0..count,
            };
            for index in read_here {
                body.operands_mut(inst)[index] = read(body, body.operands(inst)[index]);
            }
            map_recorded_values(body, inst, &mut read);
            let is_last = body.op(inst).is_terminator();
            for edge in body.out_edges(block).filter(|_| is_last) {
                for phi in body.phis(body.target(edge)).collect::<Vec<_>>() {
                    let index = body.pred_index(edge);
                    body.operands_mut(phi)[index] = read(body, body.operands(phi)[index]);
                }
            }
            body.place(block, inst);
        });
    }
}

fn is_leaf(kind: Kind) -> bool {
    matches!(kind, Kind::Register(_) | Kind::Literal(_) | Kind::Typed(_))
}

/// A literal without a point. Unlike in LLVM, it may be a float, and `0x` starts an integer where one is expected.
fn integer_literal(parser: &mut Parser, ty: Type) -> Result<Value> {
    let start = parser.offset();
    let digits = parser.rest().strip_prefix(b"0x").map(|rest| Cursor::new(rest, 0).letters());
    if let (Some(digits), true) = (digits, ty.is_int()) {
        let value = str::from_utf8(digits).ok().and_then(|digits| u128::from_str_radix(digits, 16).ok());
        let value =
            value.ok_or_else(|| parser.error_at(start, "this is not a hexadecimal number of at most 128 bits"))?;
        return Ok(parser.body.constant(parser.cx, parser.cx.int_const(ty, value)));
    }
    // `-0` keeps its sign.
    let sign: f32 = if parser.peek() == b'-' { -1.0 } else { 1.0 };
    match (ty, matches!(ty, Type::FLOAT | Type::DOUBLE).then(|| parser.short_integer()).flatten()) {
        (Type::FLOAT, Some(number)) => Ok(parser.body.float(ty, (number as f32).copysign(sign).to_bits().into())),
        (_, Some(number)) => Ok(parser.body.float(ty, (number as f64).copysign(sign.into()).to_bits().into())),
        _ => parser.value(ty),
    }
}
