//! Puts the allocator's locations and moves into the function.

use phinery_regalloc::{self as regalloc, Allocation, Class, Edit, Location};
use phinery_x86::{self as x86, Address, Anchor, Prefixes, Reg, Role, Size};

use super::describe::{can_be_lea, can_exchange, in_place_form};
use crate::anchor::Referent;
use crate::debug::{Cell, Note};
use crate::low::{self, Callee, Op, Origin, Ty, Value};
use crate::machine::{self, Block, Edge, Function, Inst, Kind, Virtual};
use crate::settings::Settings;

struct Rewriter<'a> {
    low: &'a low::Function,
    virtuals: &'a [Virtual],
    allocation: &'a Allocation,
    spill_anchors: Vec<Anchor>,
    prefixes: Prefixes,
    out: Vec<Inst>,
    origin: Origin,
    /// The next operand of the current instruction.
    operand: usize,
    notes: Vec<Note>,
    /// How many of them belong to an instruction already.
    given_notes: u32,
}

/// Takes the edits with this key from the front.
fn take<'a>(edits: &mut &'a [(u32, Edit)], key: u32) -> &'a [(u32, Edit)] {
    let own;
    (own, *edits) = edits.split_at(edits.iter().take_while(|edit| edit.0 == key).count());
    own
}

pub fn rewrite(
    function: &mut Function,
    description: &regalloc::Function,
    allocation: Allocation,
    settings: &Settings<'_>,
) {
    let spill_anchors =
        (0..allocation.slots.len() as u32).map(|slot| function.low.anchors.of(Referent::Spill(slot))).collect();
    let Function { blocks, low, virtuals, operands, .. } = function;
    let mut rewriter = Rewriter {
        low,
        virtuals,
        allocation: &allocation,
        spill_anchors,
        prefixes: settings.prefixes(),
        out: Vec::new(),
        origin: None.into(),
        operand: 0,
        notes: Vec::new(),
        given_notes: 0,
    };
    let mut edits = &allocation.before_insts[..];
    let mut number = 0;
    let note = |rewriter: &mut Rewriter<'_>, number| {
        if settings.has_variables {
            rewriter.note(description.definitions(number));
        }
    };
    for block in blocks.iter_mut() {
        note(&mut rewriter, number);
        number += 1;
        for inst in &block.insts {
            rewriter.origin = inst.origin;
            take(&mut edits, number).iter().for_each(|&(_, edit)| rewriter.edit(edit));
            rewriter.operand = description.first_operand(number);
            rewriter.instruction(inst, operands);
            note(&mut rewriter, number);
            number += 1;
        }
        block.params.clear();
        block.insts.clear();
        block.insts.append(&mut rewriter.out);
    }

    let mut pred_counts = vec![0_u32; blocks.len()];
    blocks.iter().flat_map(|block| &block.succs).for_each(|edge| pred_counts[edge.to as usize] += 1);
    let mut edits = &allocation.on_edges[..];
    let mut number = 0;
    rewriter.origin = None.into();
    for from in 0..blocks.len() {
        for index in 0..blocks[from].succs.len() {
            blocks[from].succs[index].arguments = 0..0;
            take(&mut edits, number).iter().for_each(|&(_, edit)| rewriter.edit(edit));
            number += 1;
            if !rewriter.out.is_empty() {
                place_on_edge(blocks, from, index, std::mem::take(&mut rewriter.out), &pred_counts);
            }
        }
    }
    function.notes = rewriter.notes;
    function.spills = allocation.slots;
}

fn place_on_edge(blocks: &mut Vec<Block>, from: usize, index: usize, moves: Vec<Inst>, pred_counts: &[u32]) {
    let edge = blocks[from].succs[index].clone();
    if blocks[from].exit == machine::Exit::Jump {
        let end = blocks[from].insts.len() - 1;
        blocks[from].insts.splice(end..end, moves);
    } else if pred_counts[edge.to as usize] == 1 {
        blocks[edge.to as usize].insts.splice(..0, moves);
    } else {
        blocks[from].succs[index] = Edge { to: blocks.len() as u32, ..edge.clone() };
        blocks.push(Block::on_edge(moves, edge));
    }
}

impl Rewriter<'_> {
    #[inline]
    fn push(&mut self, inst: x86::Inst) {
        self.put(Inst::new(Kind::Plain(inst.with_prefixes(self.prefixes)), self.origin));
    }

    #[inline]
    fn put(&mut self, inst: Inst) {
        let notes = self.given_notes..self.notes.len() as u32;
        self.given_notes = notes.end;
        self.out.push(Inst { notes, ..inst });
    }

    fn note(&mut self, definitions: impl Iterator<Item = (u32, usize)>) {
        for (register, operand) in definitions {
            let cell = match self.allocation.locations[operand] {
                Location::Register(index) => Cell::Register(index),
                Location::Slot(slot) => Cell::Spill(slot),
                _ => continue,
            };
            let value = self.virtuals[register as usize].value;
            self.notes.extend((value != Value::NONE).then_some(Note { value, cell }));
        }
    }

    fn leaf(&self, constant: u32) -> &low::Node {
        &self.low[Value::from_index(constant as usize)]
    }

    /// The memory of a slot, or of a constant that is there.
    fn address(&self, location: Location) -> Address {
        match location {
            Location::Slot(slot) => Address { anchor: self.spill_anchors[slot as usize], ..Address::ZERO },
            Location::Constant(constant) => machine::anchored(self.leaf(constant).place()),
            _ => unreachable!("{location:?} is not in memory"),
        }
    }

    fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Swap(first, second) => {
                let [first, second] = [first, second].map(Reg::physical);
                self.push(x86::Inst::new(x86::Op::Xchg, Size::Qword, first, &[first, second]));
            }
            Edit::Move { from, to: Location::Register(to), bytes, .. } => self.bring(Reg::physical(to), from, bytes),
            Edit::Move { from: Location::Register(from), to, class, bytes } => {
                self.push(machine::store(
                    Reg::physical(from),
                    class == Class::General,
                    Size::holding(bytes.into()),
                    self.address(to),
                ));
            }
            Edit::Move { from, to, bytes, .. } => {
                let Location::Constant(constant) = from else {
                    unreachable!("only a constant is stored without a register")
                };
                let store = x86::Inst::new(x86::Op::MovMi, Size::holding(bytes.into()), Reg::NONE, &[]);
                self.push(store.with_imm(self.leaf(constant).imm).with_memory(self.address(to)));
            }
        }
    }

    /// Puts into a register what is at a location. `bytes` counts for a copy between registers.
    fn bring(&mut self, dst: Reg, from: Location, bytes: u8) {
        let inst = match from {
            Location::Register(index) => machine::copy(dst, Reg::physical(index), bytes),
            Location::Slot(slot) => {
                let size = Size::holding(self.allocation.slots[slot as usize].into());
                machine::load(
                    dst,
                    dst.is_general(),
                    if dst.is_general() { size.min(Size::Qword) } else { size },
                    self.address(from),
                )
            }
            Location::Constant(constant) => materialize(dst, self.leaf(constant)),
            Location::Nowhere => return,
        };
        self.push(inst);
    }

    /// The location of the next operand, which is this register.
    #[inline]
    fn locate(&mut self, register: Reg) -> Option<Location> {
        (register.as_virtual().is_some() || register.as_physical().is_some()).then(|| {
            self.operand += 1;
            self.allocation.locations[self.operand - 1]
        })
    }

    /// The same for an operand that is sure to be in a register.
    #[inline]
    fn register(&mut self, register: Reg) -> Reg {
        self.locate(register).and_then(Location::register).map_or(register, Reg::physical)
    }

    fn bytes_of(&self, register: Reg) -> u8 {
        register.as_virtual().map_or(8, |index| self.virtuals[index as usize].ty.size().bytes())
    }

    #[inline]
    fn instruction(&mut self, inst: &Inst, operands: &mut [Reg]) {
        let kind = match inst.kind {
            Kind::Plain(plain) => Kind::Plain(self.plain(plain, inst.keeps_flags)),
            Kind::Stacked(stacked) => {
                let location = self.locate(stacked.src[0]).or_else(|| self.locate(stacked.dst)).expect("an operand");
                Kind::Plain(x86::Inst::bare(stacked.op).with_memory(self.address(location)))
            }
            Kind::Define(_) | Kind::Moves(_) => return,
            Kind::Choose { mut cond, dst, src } => {
                let bytes = self.bytes_of(dst);
                let [mut kept, dst, mut moved] = [src[0], dst, src[1]].map(|register| self.register(register));
                if moved == dst {
                    std::mem::swap(&mut kept, &mut moved);
                    cond = cond.inverse();
                }
                if kept != dst {
                    self.push(machine::copy(dst, kept, bytes));
                }
                Kind::Guarded(cond, machine::copy(dst, moved, bytes).with_prefixes(self.prefixes))
            }
            Kind::Call { call, target, operands: ref range } => {
                let target = target.map(|target| self.plain(target, false));
                self.assembly(&self.low.calls[call as usize], &mut operands[range.start as usize..range.end as usize]);
                Kind::Call { call, target, operands: range.clone() }
            }
            ref other => other.clone(),
        };
        self.put(Inst { kind, notes: 0..0, ..*inst });
    }

    fn assembly(&mut self, call: &low::Call, operands: &mut [Reg]) {
        let Callee::Assembly(statement) = &call.callee else { return };
        let sizes: Vec<u8> = operands.iter().map(|&operand| self.bytes_of(operand)).collect();
        operands.iter_mut().for_each(|operand| *operand = self.register(*operand));
        for (input, result) in
            statement.ties.iter().enumerate().filter_map(|(input, result)| Some((input, (*result)? + call.args.len())))
        {
            if operands[input] != operands[result] {
                self.push(machine::copy(operands[result], operands[input], sizes[input]));
                operands[input] = operands[result];
            }
        }
    }

    #[inline]
    fn plain(&mut self, mut inst: x86::Inst, keeps_flags: bool) -> x86::Inst {
        let is_tied = inst.is_tied();
        let exchanges = can_exchange(&inst);
        let is_lea = can_be_lea(&inst, keeps_flags);
        let mut bytes = [inst.src[0], inst.src[1]].map(|source| self.bytes_of(source));
        let first = self.locate(inst.src[0]);
        let destination = self.locate(inst.dst);
        let mut sources = [first, self.locate(inst.src[1]), self.locate(inst.src[2])];
        if let Some(address) = &mut inst.memory {
            address.base = self.register(address.base);
            address.index = self.register(address.index);
        }
        let in_memory = |location: Option<Location>| location.filter(|location| location.register().is_none());

        if let Some(slot) = in_memory(destination) {
            inst.op = if is_tied { in_place_form(inst.op).expect("a form for memory") } else { inst.op };
            inst.memory = Some(self.address(slot));
            sources[0] = sources[0].filter(|_| !is_tied);
            inst.src[0] = Reg::NONE;
        } else if exchanges {
            // Memory belongs in ModRM.rm, and a source that is in the destination comes first.
            let beside_rm = usize::from(inst.op.form().rm_role == Role::Source(0));
            if in_memory(sources[beside_rm]).is_some() && inst.op == x86::Op::CmpMr {
                inst.op = x86::Op::Cmp;
            } else if in_memory(sources[beside_rm]).is_some()
                || is_tied && sources[1] == destination && sources[0] != destination
            {
                sources.swap(0, 1);
                bytes.swap(0, 1);
                // Only `cmov` has a condition, and the others ignore it.
                inst.cond = inst.cond.inverse();
            }
        }
        inst.dst = destination.map_or(inst.dst, |location| location.register().map_or(Reg::NONE, Reg::physical));
        for (index, location) in
            sources.into_iter().enumerate().filter_map(|(index, location)| Some((index, location?)))
        {
            inst.src[index] = location.register().map_or(Reg::NONE, Reg::physical);
            if location.register().is_none() && !(is_tied && index == 0) {
                inst.memory = Some(self.address(location));
            }
        }
        if let Some(first) = sources[0].filter(|_| is_tied && sources[0] != destination) {
            if is_lea && first.register().is_some() && inst.memory.is_none() {
                return as_lea(&inst);
            }
            self.bring(inst.dst, first, bytes[0]);
            inst.src[0] = inst.dst;
        }
        inst
    }
}

fn as_lea(inst: &x86::Inst) -> x86::Inst {
    let [first, second, _] = inst.src;
    let address = match inst.op {
        x86::Op::AddMi => Address::at(first, inst.imm as i32),
        // As a base, these two need a displacement.
        x86::Op::Add if matches!(first, Reg::RBP | Reg::R13) => Address::indexed(second, first, Size::Byte),
        x86::Op::Add => Address::indexed(first, second, Size::Byte),
        _ if inst.imm == 1 => Address::indexed(first, first, Size::Byte),
        _ => Address::indexed(Reg::NONE, first, Size::ALL[inst.imm as usize]),
    };
    x86::Inst::new(x86::Op::Lea, inst.size, inst.dst, &[]).with_memory(address)
}

/// The instruction that puts a leaf in a register. It keeps the flags.
fn materialize(dst: Reg, leaf: &low::Node) -> x86::Inst {
    let (op, size) = match leaf.op {
        Op::Address => {
            return x86::Inst::new(x86::Op::Lea, Size::Qword, dst, &[]).with_memory(machine::anchored(leaf.place()));
        }
        Op::Fetch(size) => return machine::load(dst, dst.is_general(), size, machine::anchored(leaf.place())),
        _ if dst.is_vector() && leaf.imm == 0 => return x86::Inst::new(x86::Op::Xorps, Size::Xmm, dst, &[dst, dst]),
        _ if dst.is_vector() => return x86::Inst::new(x86::Op::Pcmpeqd, leaf.ty.size(), dst, &[dst, dst]),
        _ if leaf.ty == Ty::I32 || leaf.op == Op::Undefined => (x86::Op::MovOi, Size::Dword),
        _ if i32::try_from(leaf.imm).is_ok() => (x86::Op::MovMi, Size::Qword),
        _ => (x86::Op::MovOi, Size::Qword),
    };
    x86::Inst::new(op, size, dst, &[]).with_imm(leaf.imm)
}
