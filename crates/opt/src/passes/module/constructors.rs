//! Runs static constructors at compile time, and makes what they store the initial values.
//!
//! They are taken in their order, up to the first that does anything but compute with constants and variables of this
//! module. Those that ran then count as having run before any other module's, as C++ allows.

use phinery_analysis::reach;
use phinery_analysis::{Address, Base, Program, Transfer, global_offset};
use phinery_ir::{
    Attr, Body, Const, ConstKind, DllStorage, Edge, EntityRef, GlobalId, Inst, Intrinsic, Module, Opcode, ThreadLocal,
    Type, Value,
};
use smallvec::SmallVec;

use super::image::{Byte, Image, assemble, bytes_of};
use crate::tools::References;

/// The instructions that a module's constructors may run, with the bytes that they may copy or give new initializers.
const FUEL: u64 = 400_000;
const MAX_CALL_DEPTH: u32 = 8;
/// The prefix of the function in which the front end gathers a C++ file's initializers.
const INITIALIZERS: &[u8] = b"_GLOBAL__sub_I_";

pub(crate) fn run_constructors(module: &mut Module, _: &mut References) {
    let Some(list) = module.find("llvm.global_ctors") else { return };
    let Some(mut entries) = entries(module, list).filter(|_| !has_own_list(module)) else { return };
    let mut fuel = FUEL;
    let entry_type = module.cx.member_type(module.global(list).value_type, 0);
    let count = entries.len();
    while let Some(first) = (0..entries.len()).min_by_key(|&index| entries[index].priority) {
        if entries[first].function.and_then(|function| run(module, function, &mut fuel)).is_none() {
            break;
        }
        entries.remove(first);
    }
    if entries.is_empty() {
        module.retain_globals(|id, _| id != list);
    } else if let Some(entry_type) = entry_type.filter(|_| entries.len() < count) {
        let ty = module.cx.array_type(entry_type, entries.len() as u64);
        let rest = module.cx.aggregate_const(ty, &entries.iter().map(|entry| entry.whole).collect::<Vec<_>>());
        let global = module.global_mut(list);
        global.value_type = ty;
        global.as_variable_mut().into_iter().for_each(|variable| variable.initializer = Some(rest));
    }
}

/// A program can also name its constructors by putting their addresses in a section, and those may come first.
fn has_own_list(module: &Module) -> bool {
    let is_list = |section: &[u8]| {
        [&b".init_array"[..], b".preinit_array", b".ctors"].iter().any(|start| section.starts_with(start))
    };
    module.globals().iter().filter_map(|&id| module.global(id).section).any(|section| is_list(module.cx.text(section)))
}

struct Entry {
    whole: Const,
    priority: u128,
    /// `None` if it runs only where the linker keeps some other global.
    function: Option<GlobalId>,
}

fn entries(module: &Module, list: GlobalId) -> Option<Vec<Entry>> {
    let cx = &module.cx;
    let ConstKind::Aggregate(members) = &cx.constant(module.global(list).as_variable()?.initializer?).kind else {
        return None;
    };
    let entry = |&whole: &Const| {
        let field = |index| cx.const_member(whole, index).map(|field| &cx.constant(field).kind);
        let &ConstKind::Int(priority) = field(0)? else { return None };
        let function = field(1)?.global().filter(|_| field(2).is_none_or(ConstKind::is_zero));
        Some(Entry { whole, priority, function })
    };
    members.iter().map(entry).collect()
}

/// Changes the module only if the constructor runs to its end.
fn run(module: &mut Module, function: GlobalId, fuel: &mut u64) -> Option<()> {
    let mut machine = Machine {
        module,
        constants: Body::new(&[]),
        image: Image::default(),
        finished: Vec::new(),
        may_write_public: module.name(function).starts_with(INITIALIZERS),
        fuel: *fuel,
    };
    machine.call(function, &[], MAX_CALL_DEPTH)?;
    machine.burn(machine.image.size())?;
    *fuel = machine.fuel;
    let initializers = machine.image.initializers(module)?;
    let finished = machine.finished;
    for (id, initializer) in initializers {
        let variable = module.global_mut(id).as_variable_mut()?;
        variable.initializer = Some(initializer);
        variable.is_constant = finished.contains(&id);
    }
    Some(())
}

struct Machine<'a> {
    module: &'a Module,
    /// Holds every value that is computed, as a constant.
    constants: Body,
    image: Image,
    /// The variables that the program has promised never to write again.
    finished: Vec<GlobalId>,
    /// Another module's constructor may have written a public variable, unless this is what initializes it.
    may_write_public: bool,
    fuel: u64,
}

struct Frame<'a> {
    body: &'a Body,
    values: Vec<Option<Value>>,
    depth: u32,
}

impl Machine<'_> {
    fn burn(&mut self, amount: u64) -> Option<()> {
        self.fuel = self.fuel.checked_sub(amount)?;
        Some(())
    }

    /// `None` if it cannot be run, and otherwise its result if it has one.
    fn call(&mut self, function: GlobalId, args: &[Value], depth: u32) -> Option<Option<Value>> {
        let module = self.module;
        let body = module
            .body(function)
            .filter(|body| body.args().len() == args.len() && !module.is_interposable(function))?;
        let store = &module.cx.attributes;
        let attrs = Program::new(module).function_attrs(function);
        let has_copies = store.param_sets(attrs).iter().any(|&set| store.get(set).has(Attr::ByVal));
        if has_copies || store.function(attrs).has(Attr::OptNone) {
            return None;
        }
        self.burn(body.value_bound() as u64 / 8)?;
        let mut frame = Frame { body, values: vec![None; body.value_bound()], depth };
        body.args().zip(args).for_each(|(param, &arg)| frame.values[param.index()] = Some(arg));
        let mut block = body.entry();
        loop {
            let (&end, rest) = body.insts(block).split_last()?;
            self.burn(body.insts(block).len() as u64)?;
            for &inst in &rest[body.phi_prefix(block)..] {
                frame.values[inst.index()] = self.step(&frame, inst)?;
            }
            let operands = self.values(&frame, body.operands(end))?;
            let taken = match body.op(end) {
                Opcode::Ret => return Some(operands.first().copied()),
                Opcode::Jump => 0,
                Opcode::Branch => usize::from(self.constants.as_int(operands[0])? == 0),
                Opcode::Switch => {
                    self.constants.as_int(operands[0])?;
                    operands[1..].iter().position(|&case| case == operands[0]).map_or(0, |case| case + 1)
                }
                Opcode::Invoke => {
                    frame.values[end.index()] = self.step(&frame, end)?;
                    0
                }
                _ => return None,
            };
            let edge = Edge::new(block, taken);
            block = body.target(edge);
            let inputs = self.values(&frame, &body.edge_args(edge))?;
            body.phis(block).zip(inputs).for_each(|(phi, input)| frame.values[phi.index()] = Some(input));
        }
    }

    fn values(&mut self, frame: &Frame<'_>, operands: &[Value]) -> Option<SmallVec<[Value; 4]>> {
        let value = |&operand: &Value| match frame.body.is_constant(operand) {
            true => Some(self.constants.leaf(frame.body[operand])),
            false => frame.values[operand.index()],
        };
        operands.iter().map(value).collect()
    }

    fn step(&mut self, frame: &Frame<'_>, inst: Inst) -> Option<Option<Value>> {
        let module = self.module;
        let cx = &module.cx;
        let body = frame.body;
        let row = body[inst];
        let operands = self.values(frame, body.operands(inst))?;
        match row.op {
            Opcode::Load if row.is_plain_access() => {
                let bytes = self.read(operands[0], cx.store_size(row.ty)?)?;
                return Some(Some(self.constants.constant(cx, assemble(module, &bytes, row.ty)?)));
            }
            Opcode::Store if row.is_plain_access() => {
                let value = self.constants.to_const(cx, operands[1]).filter(|&value| self.is_linkable(value))?;
                let size = cx.store_size(cx.constant(value).ty)?;
                self.burn(size / 8)?;
                self.write(operands[0], &bytes_of(value, 0, size)?.collect::<Vec<_>>())?;
            }
            _ if Program::new(module).is_speculatable(body, inst) || row.op.is_pure() => {
                let row = self.constants.with_operands(row, &operands);
                return phinery_semantics::fold(module, &mut self.constants, &row).map(Some);
            }
            Opcode::Call if let Some(transfer) = Transfer::of(body, inst) => {
                let len = u64::try_from(self.constants.as_int(operands[3])?).ok()?;
                self.burn(len)?;
                let bytes = match transfer.is_fill() {
                    true => vec![Byte { of: self.constants.to_const(cx, operands[2])?, offset: 0 }; len as usize],
                    false => self.read(operands[2], len)?,
                };
                self.write(operands[1], &bytes)?;
            }
            Opcode::Call if row.intrinsic() == Intrinsic::InvariantStart => {
                // Its result is never defined here, so nothing can end the promise.
                let (id, offset) = self.locate(operands[2])?;
                let size = self.constants.as_int(operands[1])?;
                if offset == 0 && cx.store_size(module.global(id).value_type).is_some_and(|whole| size >= whole.into())
                {
                    self.finished.push(id);
                }
            }
            Opcode::Call if row.intrinsic() == Intrinsic::Assume => {}
            Opcode::Call | Opcode::Invoke => {
                let site = cx.call_site(row.call_site());
                let callee = self.constants[operands[0]]
                    .as_global()
                    .filter(|&id| module.global(id).value_type == site.signature)?;
                return self.call(callee, &operands[1..], frame.depth.checked_sub(1)?);
            }
            _ => return None,
        }
        Some(None)
    }

    /// Can the linker put this constant into a variable?
    fn is_linkable(&self, constant: Const) -> bool {
        let cx = &self.module.cx;
        let mut are_fixed = true;
        reach::in_constant(cx, constant, &mut |id| {
            let global = self.module.global(id);
            are_fixed &= global.thread_local == ThreadLocal::None && global.dll_storage == DllStorage::None;
        });
        let is_simple = |&part: &Const| {
            let data = cx.constant(part);
            let is_number = data.kind.parts().is_empty() && data.kind.global().is_none() && !data.ty.is_pointer();
            is_number || data.kind.is_zero() || data.ty == Type::PTR && global_offset(cx, part).is_some()
        };
        let kind = &cx.constant(constant).kind;
        let has_lanes = matches!(kind, ConstKind::Aggregate(_) | ConstKind::Splat(_));
        are_fixed && if has_lanes { kind.parts().iter().all(is_simple) } else { is_simple(&constant) }
    }

    fn locate(&self, pointer: Value) -> Option<(GlobalId, u64)> {
        let address = Address::of(&self.module.cx, &self.constants, pointer);
        let Base::Global(id) = address.stem else { return None };
        Some((id, address.offset.try_into().ok()?)).filter(|_| self.module.global(id).thread_local == ThreadLocal::None)
    }

    fn read(&mut self, pointer: Value, len: u64) -> Option<Vec<Byte>> {
        self.burn(len / 8)?;
        let (id, offset) = self.locate(pointer)?;
        let global = self.module.global(id);
        let variable = global.as_variable()?;
        let bytes = self.image.read(self.module, id, offset, len)?;
        let is_settled = variable.is_constant || global.linkage.is_local() && global.section.is_none();
        (is_settled || bytes.iter().all(|byte| Some(byte.of) != variable.initializer)).then_some(bytes)
    }

    fn write(&mut self, pointer: Value, bytes: &[Byte]) -> Option<()> {
        let (id, offset) = self.locate(pointer)?;
        let global = self.module.global(id);
        // The linker may take another module's copy of a variable in a comdat, and a section may not be loaded at all.
        let is_own = self.module.has_exact_definition(id) && global.comdat.is_none() && global.section.is_none();
        if !is_own || global.as_variable()?.is_constant || !global.linkage.is_local() && !self.may_write_public {
            return None;
        }
        self.image.write(self.module, id, offset, bytes)
    }
}
