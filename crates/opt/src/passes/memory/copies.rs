//! Removes the copies that front ends make of large values.
//!
//! A copy of a copy reads the first source; a call whose result is only copied writes to the destination itself; and
//! a slot that is moved into another and never used again becomes that slot.

use phinery_analysis::graph::Tree;
use phinery_analysis::{Aliases, Base, Extent, Program, Transfer};
use phinery_ir::{Align, Attr, Block, Body, Context, EntityRef, Inst, Intrinsic, ModRef, Opcode, StackSlot, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::tools::{Emitter, Insertions, Intrinsics, Users, param_align};
use crate::unit::Unit;

/// How many instructions back a copy's source is followed.
const MAX_DISTANCE: usize = 64;
/// A slot with more uses is left alone.
const MAX_USES: usize = 128;
/// How many blocks are searched to show that a slot is dead.
const MAX_BLOCKS: usize = 64;

struct Copier<'a> {
    program: Program<'a>,
    cx: &'a Context,
    body: &'a mut Body,
    tree: &'a Tree<Block>,
    aliases: Aliases<'a>,
    intrinsics: &'a mut Intrinsics,
    users: Users,
    /// Each instruction's position in its block.
    positions: Vec<u32>,
    /// The objects that have uses which `users` lacks.
    changed: FxHashSet<Base>,
    insertions: Insertions,
}

pub(crate) fn forward_copies(unit: &mut Unit<'_>) -> bool {
    let is_copy = |body: &Body, inst| {
        Transfer::of(body, inst).is_some_and(|copy| copy.intrinsic == Intrinsic::Memcpy && copy.size(body).is_some())
    };
    if unit.is_reentrant || !unit.body.all_insts().any(|inst| is_copy(unit.body, inst)) {
        return false;
    }
    let (dominators, aliases) = (unit.dominators(), unit.aliases());
    let (program, cx, body) = (unit.program, unit.cx(), &mut *unit.body);
    let tree = dominators.snapshot(body);
    let copies: Vec<Inst> =
        tree.rpo().iter().flat_map(|&block| body.insts(block)).copied().filter(|&inst| is_copy(body, inst)).collect();
    let mut positions = vec![0; body.value_bound()];
    for &block in body.blocks() {
        body.insts(block).iter().enumerate().for_each(|(position, inst)| positions[inst.index()] = position as u32);
    }
    let Some(first) = copies.first() else { return false };
    aliases.captures(body, first.value());
    let (users, intrinsics) = (Users::new(body), &mut unit.scratch.intrinsics);
    let mut copier = Copier {
        program,
        cx,
        body,
        tree,
        aliases,
        intrinsics,
        users,
        positions,
        changed: FxHashSet::default(),
        insertions: Insertions::default(),
    };
    let changed = copies.into_iter().fold(false, |changed, copy| copier.improve(copy).is_some() | changed);
    copier.insertions.apply(body);
    body.tidy();
    changed
}

impl Copier<'_> {
    fn improve(&mut self, inst: Inst) -> Option<()> {
        let copy = Transfer::of(self.body, inst)?;
        let [dest, source] =
            [copy.dest, copy.source].map(|pointer| self.aliases.transferred(self.body, &copy, pointer));
        if dest.address == source.address {
            self.body.remove(inst);
            return Some(());
        }
        if !self.changed.contains(&dest.object)
            && let Some((slot, going)) =
                super::constant_copies::find(self.program, &self.aliases, self.body, &self.users, inst, |a, b| {
                    self.dominates(a, b)
                })
        {
            going.into_iter().for_each(|inst| self.body.remove(inst));
            self.body.replace(slot, copy.source);
            self.changed.insert(source.object);
            return Some(());
        }
        let mut between = SmallVec::<[Inst; 16]>::new();
        let writer = self.earlier(inst).find(|&earlier| {
            let is_writer = self.aliases.may_write(self.body, earlier, &source);
            between.extend((!is_writer).then_some(earlier));
            is_writer
        });
        let forwarded = writer.and_then(|writer| match Transfer::of(self.body, writer) {
            Some(first) => self.read_first_source(inst, &copy, writer, &first, &between),
            None if self.body[writer].intrinsic() == Intrinsic::LifetimeStart => {
                (Base::Value(self.body.resolve(self.body.operands(writer)[1])) == source.object)
                    .then(|| self.body.remove(inst))
            }
            None => self.write_in_place(inst, &copy, writer, &between),
        });
        forwarded.or_else(|| self.merge_slots(inst, &copy))
    }

    fn dominates(&self, first: Inst, second: Inst) -> bool {
        match [first, second].map(|inst| self.body.block_of(inst)) {
            [a, b] if a == b => self.positions[first.index()] < self.positions[second.index()],
            [a, b] => self.tree.dominates(a, b),
        }
    }

    /// The instructions with effects that surely run just before `inst`, nearest first.
    fn earlier(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        let (body, block) = (&*self.body, self.body.block_of(inst));
        let above = |block: &Block| body.only_pred(*block).map(|edge| edge.from);
        let in_block = body.insts(block)[..self.positions[inst.index()] as usize].iter().rev();
        let further = std::iter::successors(above(&block), above).flat_map(|block| body.insts(block).iter().rev());
        in_block
            .chain(further)
            .copied()
            .take(MAX_DISTANCE)
            .filter(|&inst| !body.op(inst).is_pure() && !body.op(inst).is_gone())
    }

    fn read_first_source(
        &mut self,
        inst: Inst,
        copy: &Transfer,
        writer: Inst,
        first: &Transfer,
        between: &[Inst],
    ) -> Option<()> {
        let body = &*self.body;
        let [dest, source] = [copy.dest, copy.source].map(|pointer| self.aliases.transferred(body, copy, pointer));
        let offset = self.aliases.transferred(body, first, first.dest).covers(&source)?;
        let (dest_align, origin_align) = (param_align(self.cx, body, inst, 0), param_align(self.cx, body, writer, 1));
        if !first.is_fill() {
            let origin = self.aliases.bytes(body, first.source, source.extent).shifted(offset as i64);
            (first.intrinsic == Intrinsic::Memcpy
                && between.iter().all(|&each| !self.aliases.may_write(body, each, &origin)))
            .then_some(())?;
            if origin.address == dest.address {
                self.body.remove(inst);
                return Some(());
            }
            // A move is slower than a copy of a fixed size, so the copy stays as it is if the two may overlap.
            (!self.aliases.may_alias(body, &origin, &dest) || self.aliases.is_unchanging(body, origin.object))
                .then_some(())?;
            self.changed.insert(origin.object);
        }
        let mut emitter = Emitter::like(self.cx, self.body, inst);
        let from = if first.is_fill() { first.source } else { emitter.offset_address(first.source, offset) };
        let row = self.intrinsics.transfer(
            self.program.module,
            emitter.body,
            first.intrinsic,
            (copy.dest, dest_align),
            (from, origin_align.at_offset(offset)),
            copy.len,
        );
        let emitted = emitter.emitted;
        self.insertions.before(inst, emitted);
        self.body[inst] = row;
        self.body.set_attachments(inst, phinery_ir::Attachments::EMPTY);
        Some(())
    }

    /// A fixed slot that `pointer` is the start of and that `copy` covers, with the instructions that use it.
    fn whole_slot(&self, pointer: Value, copy: &Transfer) -> Option<(Inst, SmallVec<[Inst; 16]>)> {
        let (body, slot) = (&*self.body, Base::Value(pointer).as_alloca(self.body)?);
        let (size, _) = self.aliases.object_extent(body, Base::Value(pointer))?;
        let is_ordinary = body.block_of(slot) == body.entry()
            && body[slot].stack_slot() == StackSlot::aligned(body[slot].stack_slot().align);
        (is_ordinary
            && copy.size(body) == Some(size)
            && !self.changed.contains(&Base::Value(pointer))
            && self.aliases.captures(body, pointer).is_empty())
        .then_some(())?;
        let (mut uses, mut pointers) = (SmallVec::new(), SmallVec::<[Value; 8]>::from_slice(&[pointer]));
        while let Some(pointer) = pointers.pop() {
            for &user in self.users.of(pointer) {
                match body.op(user) {
                    Opcode::Gep => pointers.push(user.value()),
                    Opcode::Phi | Opcode::Select => return None,
                    _ if uses.len() == MAX_USES => return None,
                    _ => uses.extend(
                        body.operands(user).iter().any(|&operand| body.resolve(operand) == pointer).then_some(user),
                    ),
                }
            }
        }
        Some((slot, uses))
    }

    fn precedes(&self, earlier: Inst, later: Inst) -> bool {
        let [a, b] = [earlier, later].map(|inst| self.body.block_of(inst));
        if a == b { self.positions[earlier.index()] < self.positions[later.index()] } else { self.tree.dominates(a, b) }
    }

    /// Lets `call`, whose only output is a slot that is then copied, write to the copy's destination.
    fn write_in_place(&mut self, inst: Inst, copy: &Transfer, call: Inst, between: &[Inst]) -> Option<()> {
        let (body, size) = (&*self.body, copy.size(self.body)?);
        (body.op(call) == Opcode::Call
            && body.block_of(call) == body.block_of(inst)
            && body.ty(copy.dest) == body.ty(copy.source))
        .then_some(())?;
        let (slot, uses) = self.whole_slot(copy.source, copy)?;
        let is_direct = self.users.of(slot).iter().all(|&user| body.op(user) != Opcode::Gep);
        (is_direct && uses.iter().all(|&user| user == inst || user == call || body[user].intrinsic().is_lifetime()))
            .then_some(())?;
        // In a loop the call could otherwise read what it wrote the last time.
        let is_fresh = self
            .earlier(call)
            .any(|each| body[each].intrinsic() == Intrinsic::LifetimeStart && body.operands(each)[1] == copy.source);
        (is_fresh || body.block_of(call) == body.entry()).then_some(())?;

        let dest = self.aliases.transferred(body, copy, copy.dest);
        let attrs = dest.object.as_value().and_then(|object| self.aliases.arg_attrs(body, object));
        let is_own = dest.object.as_alloca(body).is_some();
        let is_writable = is_own || attrs.is_some_and(|attrs| attrs.has(Attr::Writable) && attrs.has(Attr::NoAlias));
        let is_unseen_if_left = is_own || attrs.is_some_and(|attrs| attrs.has(Attr::DeadOnUnwind));
        let is_start = |each: Inst| {
            body[each].intrinsic() == Intrinsic::LifetimeStart && Base::Value(body.operands(each)[1]) == dest.object
        };
        let start = between.iter().copied().find(|&each| is_start(each));
        let leaves_alone = |&each: &Inst| {
            Some(each) == start
                || self.aliases.mod_ref(body, each, &dest).is_empty()
                    && (is_unseen_if_left || self.program.always_continues(body, each))
        };
        (is_writable && self.aliases.is_private(body, dest.object) && between.iter().chain([&call]).all(leaves_alone))
            .then_some(())?;
        self.aliases.is_dereferenceable(body, copy.dest, size, body[slot].stack_slot().align).then_some(())?;

        let base = dest
            .address
            .stem
            .as_value()
            .filter(|&base| body.as_inst(base).is_none_or(|base| self.precedes(base, call)))?;
        let mut emitter = Emitter::like(self.cx, self.body, call);
        if let Some(start) = start {
            emitter.inst(emitter.body[start]);
            emitter.body.remove(start);
        }
        let pointer = emitter.offset_address(base, dest.address.offset as u64);
        let emitted = emitter.emitted;
        self.insertions.before(call, emitted);
        self.body.resolve_operands(call);
        self.body
            .operands_mut(call)
            .iter_mut()
            .filter(|operand| **operand == copy.source)
            .for_each(|operand| *operand = pointer);
        self.body.remove(inst);
        self.changed.insert(dest.object);
        Some(())
    }

    /// Gives a slot that is dead after the copy, and one that is dead before it, the same memory.
    fn merge_slots(&mut self, inst: Inst, copy: &Transfer) -> Option<()> {
        let ((source, source_uses), (dest, dest_uses)) =
            (self.whole_slot(copy.source, copy)?, self.whole_slot(copy.dest, copy)?);
        let body = &*self.body;
        let is_access = |user: &&Inst| **user != inst && !body[**user].intrinsic().is_lifetime();
        // Then every path from an access of the source to one of the destination passes the copy.
        let are_ordered = dest_uses.iter().filter(is_access).all(|&user| self.precedes(inst, user))
            && !source_uses.iter().filter(is_access).any(|&user| self.precedes(inst, user));
        let is_only_read = || {
            let bytes = self.aliases.bytes(body, copy.dest, Extent::Anywhere);
            dest_uses
                .iter()
                .filter(is_access)
                .all(|&user| !self.aliases.mod_ref(body, user, &bytes).contains(ModRef::WRITE))
        };
        (are_ordered && body.ty(source) == body.ty(dest) && (is_only_read() || self.is_dead_after(inst, &source_uses)))
            .then_some(())?;
        let align: Align = body[source].stack_slot().align.max(body[dest].stack_slot().align);
        let (kept, dropped) = if self.precedes(source, dest) { (source, dest) } else { (dest, source) };
        for user in source_uses.into_iter().chain(dest_uses) {
            match self.body[user].intrinsic().is_lifetime() {
                true => self.body.remove(user),
                // The two may have been accessed as types that do not alias.
                false => self.body.set_attachments(
                    user,
                    self.cx.metadata.without(self.body.attachments(user), phinery_ir::MdKind::TBAA),
                ),
            }
        }
        self.body[kept].set_stack_slot(StackSlot::aligned(align));
        self.body.replace(dropped, kept.value());
        self.body.remove(inst);
        self.changed.insert(Base::Value(kept.value()));
        Some(())
    }

    /// Does every path from `inst` meet a lifetime marker of a slot before any other of its `uses`?
    fn is_dead_after(&self, inst: Inst, uses: &[Inst]) -> bool {
        let body = &*self.body;
        let mut pending = vec![(body.block_of(inst), self.positions[inst.index()] + 1)];
        let mut seen = SmallVec::<[Block; 16]>::new();
        while let Some((block, start)) = pending.pop() {
            let ahead =
                uses.iter().filter(|&&user| body.block_of(user) == block && self.positions[user.index()] >= start);
            match ahead.min_by_key(|user| self.positions[user.index()]) {
                Some(&first) if body[first].intrinsic().is_lifetime() => continue,
                None if seen.len() < MAX_BLOCKS => {}
                _ => return false,
            }
            for &next in body.succs(block) {
                if !seen.contains(&next) {
                    seen.push(next);
                    pending.push((next, 0));
                }
            }
        }
        true
    }
}
