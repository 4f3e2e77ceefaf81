//! Prints a module in the block notation.
//!
//! An instruction gets the light spelling if reading that gives the same instruction back, and otherwise LLVM's. A type is
//! written wherever it is neither the default, `i64`, nor that of an operand which is defined further up.

use std::io::{self, Write};

use phinery_ir::spelling::Output;
use phinery_ir::{
    AttrList, Block, Body, CallSiteData, CallingConvention, DllStorage, Edge, EntityRef, Flags, Global, GlobalId, Inst,
    Linkage, Module, Opcode, Type, UnnamedAddr, Value, Visibility,
};
use phinery_text::write::{Bodies, Printer, write_as};

use super::folding::folded;
use super::tokens::{can_be_bare, operator_for};

/// Writes the module's text, with each function in the form that it has.
pub fn write(module: &Module, out: &mut dyn Write) -> io::Result<()> {
    write_bodies(module, &|id| module.body(id), out)
}

/// The same, with other bodies in place of the module's own.
pub fn write_bodies<'m>(module: &'m Module, bodies: &Bodies<'m>, out: &mut dyn Write) -> io::Result<()> {
    write_as(module, bodies, out, false, &function)
}

pub fn function(out: &mut Printer, id: GlobalId, body: &Body) {
    let is_folded = folded(body);
    let is_written = vec![false; body.value_bound()];
    // A `blockaddress` elsewhere has a block's number as LLVM counts, with every instruction.
    let has_addresses = body.blocks().iter().any(|&block| body.address_label(block).is_some());
    out.labels.assign_except(body, |inst| is_folded[inst.index()] && !has_addresses);
    for read in body.all_insts().filter(|&inst| is_folded[inst.index()] && body.op(inst) == Opcode::Read) {
        out.labels.alias(read.value(), body[read].first());
    }
    Function { out, body, is_folded, is_written }.print(id);
}

/// Is there nothing to say of a function but its name and its signature?
fn is_plain(module: &Module, global: &Global) -> bool {
    let Some(function) = global.as_function() else { return false };
    let is_linked_plainly = global.linkage == Linkage::External
        && global.visibility == Visibility::Default
        && global.dll_storage == DllStorage::None
        && global.unnamed_addr == UnnamedAddr::None
        && !global.dso_local
        && global.comdat.is_none();
    let is_placed_plainly = global.address_space == 0
        && module.cx.layout.program_address_space() == 0
        && global.align.is_none()
        && global.section.is_none()
        && global.partition.is_none();
    let is_called_plainly = function.attrs == AttrList::EMPTY
        && function.convention == CallingConvention::C
        && function.gc.is_none()
        && !module.cx.signature(global.value_type).variadic;
    let holds_nothing = global.attachments.is_empty() && global.constants().next().is_none();
    is_linked_plainly && is_placed_plainly && is_called_plainly && holds_nothing
}

struct Function<'f, 'p> {
    out: &'f mut Printer<'p>,
    body: &'f Body,
    is_folded: Vec<bool>,
    is_written: Vec<bool>,
}

impl Function<'_, '_> {
    fn print(&mut self, id: GlobalId) {
        let module = self.out.module;
        let body = self.body;
        let global = module.global(id);
        body.args().for_each(|arg| self.is_written[arg.index()] = true);
        if is_plain(module, global) {
            self.put("fn ")
                .bare(|out| out.global_name(id))
                .put("(")
                .list(body.args(), |function, arg| function.declaration(arg, false))
                .put(")");
            let result = module.cx.signature(global.value_type).result;
            let returns = body.blocks().iter().any(|&block| body.op(body.terminator(block)) == Opcode::Ret);
            if result != Type::VOID && (result != Type::I64 || !returns) {
                self.out.put(" -> ").ty(result);
            }
        } else {
            self.out.function_heading(id, Some(body));
        }
        self.put(" {\n");
        body.blocks().iter().for_each(|&block| self.block(block));
        self.put("}\n");
    }

    /// A name, without its sigil if it can do without.
    fn bare(&mut self, write: impl for<'o, 'p> FnOnce(&'o mut Printer<'p>) -> &'o mut Printer<'p>) -> &mut Self {
        let start = self.out.out.len();
        if can_be_bare(&write(self.out).out[start + 1..]) {
            self.out.out.remove(start);
        }
        self
    }

    fn ty(&mut self, ty: Type) -> &mut Self {
        self.out.ty(ty);
        self
    }

    fn register(&mut self, value: Value) -> &mut Self {
        let body = self.body;
        self.bare(|out| out.value(body, value))
    }

    /// A register's name, and its type unless that `is_evident` or the default.
    fn declaration(&mut self, value: Value, is_evident: bool) -> &mut Self {
        let ty = self.body.ty(value);
        self.register(value);
        if !is_evident && ty != Type::I64 {
            self.out.put(": ").ty(ty);
        }
        self
    }

    /// An operand. A constant has its type with it unless that `is_known` from elsewhere or the default.
    fn operand(&mut self, value: Value, is_known: bool) -> &mut Self {
        let body = self.body;
        let op = self.body.op(value);
        let is_literal = matches!(op, Opcode::Int | Opcode::Float | Opcode::Null | Opcode::Undef | Opcode::Poison);
        match op {
            _ if !op.is_constant() => return self.register(value),
            Opcode::Global => self.out.value(body, value),
            Opcode::Int if [Type::I64, Type::I1].contains(&body.ty(value)) => self.out.value(body, value),
            _ if is_literal && is_known => self.out.value(body, value),
            _ => self.out.put("(").typed_value(body, value).put(")"),
        };
        self
    }

    fn operands(&mut self, values: &[Value]) -> &mut Self {
        self.list(values, |function, &value| function.operand(value, true))
    }

    fn block(&mut self, block: Block) {
        let body = self.body;
        let (params, rest) = body.insts(block).split_at(body.phi_prefix(block));
        self.put("  ").bare(|out| out.block(block));
        if !params.is_empty() {
            self.put("(").list(params.iter().copied(), Self::param).put(")");
        }
        let empty = self.put(" {").out.out.len();
        for &inst in rest {
            body.records(inst).for_each(|record| _ = self.out.put("\n    ").record(body, record));
            if body.op(inst).is_terminator() {
                let has_lines = self.out.out.len() > empty;
                self.put_if(has_lines, "\n  ").put("} [").terminator(block, inst).put("]\n");
            } else if !self.is_folded[inst.index()] {
                self.put("\n    ").statement(inst);
            }
            self.is_written[inst.index()] = true;
        }
    }

    fn param(&mut self, phi: Inst) -> &mut Self {
        self.is_written[phi.index()] = true;
        let body = self.body;
        let start = self.declaration(phi.value(), false).out.out.len();
        let qualifiers = self.out.flags(Opcode::Phi, body[phi].flags).attachments_of(body, phi).out.split_off(start);
        match qualifiers.strip_prefix(b",").unwrap_or(&qualifiers).trim_ascii() {
            [] => self,
            qualifiers => self.put(" [").bytes(qualifiers).put("]"),
        }
    }

    fn statement(&mut self, inst: Inst) {
        let body = self.body;
        let row = &self.body[inst];
        let mut subject = inst;
        if row.op == Opcode::Assign {
            self.register(row.first()).put(" ← ");
            match body
                .as_inst(row.second())
                .filter(|&source| self.is_folded[source.index()] && body.op(source) != Opcode::Read)
            {
                Some(source) => subject = source,
                None => {
                    self.operand(row.second(), true).out.attachments_of(body, inst);
                    return;
                }
            }
        }
        let has_result = subject == inst && !row.ty.is_void();
        if self.is_light(subject) {
            if has_result {
                self.declaration(inst.value(), self.is_type_evident(inst)).put(" ← ");
            }
            self.light(subject);
        } else {
            if has_result {
                self.out.value(body, inst.value()).put(" = ");
            }
            self.out.instruction(body, subject);
        }
        self.out.attachments_of(body, subject);
    }

    /// The type of the cells of `address`, if it is a variable's slot.
    fn cell(&self, address: Value) -> Option<Type> {
        let row = &self.body[address];
        (row.op == Opcode::Alloca && row.flags.contains(Flags::VARIABLE)).then(|| row.element_type())
    }

    /// Does reading its light spelling give the same instruction back?
    fn is_light(&self, inst: Inst) -> bool {
        let body = self.body;
        let row = &self.body[inst];
        let cx = self.out.cx;
        let is_usual_access = |ty| {
            row.is_plain_access()
                && row.align() == cx.abi_align(ty)
                && self.cell(row.address()).is_none_or(|cell| cell == ty)
        };
        match row.op {
            Opcode::ICmp | Opcode::FCmp => row.ty == Type::I1,
            Opcode::Select => body.ty(row.first()) == Type::I1,
            Opcode::Alloca => {
                row.flags.contains(Flags::VARIABLE)
                    && (body.as_int(row.first()) == Some(1) || row.element_type() == Type::I64)
            }
            Opcode::Load => is_usual_access(row.ty),
            Opcode::Store => is_usual_access(body.ty(row.stored_value())),
            Opcode::Call => body.direct_callee(inst).map(|id| self.out.module.global(id)).is_some_and(|callee| {
                let plain = |function: &phinery_ir::Function| CallSiteData {
                    convention: function.convention,
                    ..CallSiteData::plain(callee.value_type)
                };
                let takes_metadata = body.operands(inst).iter().any(|&arg| body.ty(arg) == Type::METADATA);
                callee.as_function().is_some_and(|function| *cx.call_site(row.call_site()) == plain(function))
                    && row.flags.is_empty()
                    && !takes_metadata
            }),
            op => op.is_binary() || op.is_notation(),
        }
    }

    /// Does a reader know the type of `value` by the time that it gets here?
    fn has_known_type(&self, value: Value) -> bool {
        self.is_written[value.index()] || self.body.op(value) == Opcode::Global
    }

    fn is_type_evident(&self, inst: Inst) -> bool {
        let row = &self.body[inst];
        let operands = self.body.operands(inst);
        match row.op {
            Opcode::ICmp | Opcode::FCmp | Opcode::Alloca | Opcode::Call | Opcode::Mutable => true,
            Opcode::Load => self.cell(row.address()).is_some(),
            Opcode::Select => operands[1..].iter().any(|&operand| self.has_known_type(operand)),
            _ => operands.iter().any(|&operand| self.has_known_type(operand)),
        }
    }

    fn light(&mut self, inst: Inst) -> &mut Self {
        let body = self.body;
        let row = &self.body[inst];
        let operands = self.body.operands(inst);
        let predicate = match row.op {
            Opcode::Copy | Opcode::Read => return self.operand(row.first(), true),
            Opcode::Mutable => return self.put("mutable ").ty(row.ty),
            Opcode::Alloca if body.as_int(row.first()) == Some(1) => return self.put("alloca ").ty(row.element_type()),
            Opcode::Alloca => return self.put("alloca ").operand(row.first(), false),
            Opcode::Call => return self.call(inst),
            Opcode::Load => return self.put("load ").operand(row.address(), false),
            Opcode::Store => {
                let is_known = self.cell(row.address()).is_some();
                return self
                    .put("store ")
                    .operand(row.address(), false)
                    .put(", ")
                    .operand(row.stored_value(), is_known);
            }
            Opcode::ICmp => row.int_predicate().name(),
            Opcode::FCmp => row.float_predicate().name(),
            _ => "",
        };
        // A comparison's operands are the only ones whose type its result does not give.
        let is_known = predicate.is_empty() || operands.iter().any(|&operand| !body.is_constant(operand));
        if let Some(symbol) = operator_for(body, row) {
            return self.operand(row.first(), is_known).put(" ").put(symbol).put(" ").operand(row.second(), is_known);
        }
        self.out.put(if row.op == Opcode::Latest { "phi" } else { row.op.name() }).flags(row.op, row.flags);
        self.put_if(!operands.is_empty(), " ")
            .keyword(predicate)
            .list(operands, |function, &operand| function.operand(operand, is_known))
    }

    fn call(&mut self, call: Inst) -> &mut Self {
        let body = self.body;
        let cx = self.out.cx;
        // The signature gives the types of the arguments, but for those that go to `...`.
        let fixed = cx.signature(cx.call_site(body[call].call_site()).signature).params.len();
        let args = body.call_args(cx, call).iter().enumerate();
        self.register(body.callee(call)).put("(");
        self.list(args, |function, (index, &arg)| function.operand(arg, index < fixed)).put(")")
    }

    /// `(arguments)`, if the edge has any.
    fn arguments(&mut self, edge: Edge) -> &mut Self {
        let args = self.body.edge_args(edge);
        if args.is_empty() { self } else { self.put("(").operands(&args).put(")") }
    }

    fn target(&mut self, edge: Edge) -> &mut Self {
        let target = self.body.target(edge);
        self.bare(|out| out.block(target)).arguments(edge)
    }

    fn terminator(&mut self, block: Block, inst: Inst) -> &mut Self {
        let body = self.body;
        let edge = |index| Edge::new(block, index);
        match (body.op(inst), body.operands(inst)) {
            (Opcode::Ret, result) => self.put("ret").put_if(!result.is_empty(), " ").operands(result),
            (Opcode::Jump, _) => {
                let args = body.edge_args(edge(0));
                self.put("jmp ")
                    .bare(|out| out.block(body.target(edge(0))))
                    .put_if(!args.is_empty(), ", ")
                    .operands(&args)
            }
            (Opcode::Branch, &[condition]) => {
                self.put("branch ");
                match body.as_inst(condition).filter(|&test| self.is_folded[test.index()]) {
                    Some(test) => self.light(test),
                    None => self.operand(condition, true),
                };
                self.put(", ").target(edge(0)).put(", ").target(edge(1))
            }
            (Opcode::Switch, &[condition, ref cases @ ..]) => {
                self.put("switch ").operand(condition, false).put(", ").target(edge(0));
                for (index, &case) in cases.iter().enumerate() {
                    self.put(",\n    ").operand(case, true).put(": ").target(edge(index + 1));
                }
                &mut *self
            }
            _ => {
                for edge in body.out_edges(block) {
                    let start = self.out.out.len();
                    let arguments = self.arguments(edge).out.out.split_off(start);
                    self.out.edge_arguments.push_back(arguments);
                }
                if !body.ty(inst).is_void() {
                    self.out.value(body, inst.value()).put(" = ");
                }
                self.out.instruction(body, inst);
                &mut *self
            }
        };
        self.out.attachments_of(body, inst);
        self
    }
}

impl Output for Function<'_, '_> {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.bytes(bytes);
        self
    }
}
