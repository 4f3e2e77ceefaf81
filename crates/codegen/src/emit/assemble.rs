//! Encodes the blocks in their order, and notes what the object's tables need to know about the bytes.

use gimli::write::CallFrameInstruction;
use phinery_ir::{GlobalId, Md, MdKind, Module};
use phinery_x86::{self as x86, Address, Op, Prefixes, Reg, Size};

use super::buffer::{Buffer, Label, Mark};
use super::calls::MarkedCall;
use super::exceptions::{CallSite, ExceptionTable};
use super::frame::Frame;
use super::prologue::Unwinding;
use super::{Code, Inclusion, Reference};
use crate::anchor::{Referent, Symbol, Via};
use crate::debug;
use crate::machine::{Block, Exit, Function, Kind};
use crate::object::{Object, RelocationKind};
use crate::settings::Settings;

const FUNCTION_ALIGN: u64 = 16;
const LOOP_ALIGN: u32 = 16;
/// A loop is aligned if it runs this often, and is seldom entered through the padding.
const MIN_ALIGNED_FREQUENCY: f32 = 4.0;
const MIN_SHARE_REPEATING: f32 = 0.5;
const MAX_SHARE_FALLING_IN: f32 = 0.2;

pub struct Assembler<'a> {
    pub module: &'a Module,
    pub id: GlobalId,
    pub function: &'a Function,
    pub frame: &'a Frame,
    pub settings: &'a Settings<'a>,
    pub buffer: Buffer,
    pub unwinding: Unwinding,
    pub is_framed: bool,
    pub rules: Vec<(Mark, CallFrameInstruction)>,
    references: Vec<(Mark, Reference)>,
    pub calls: Vec<MarkedCall>,
    pub inclusions: Vec<(Mark, Object, Vec<Label>)>,
    pub align: u64,
    /// With debug info: the function's subprogram, and where each instruction starts and each block ends.
    debugged: Option<(Md, Vec<Mark>)>,
}

pub fn assemble(
    module: &Module,
    id: GlobalId,
    function: &Function,
    frame: &Frame,
    order: &[u32],
    settings: &Settings<'_>,
) -> Result<Code, String> {
    let global = module.global(id);
    let least_align = if settings.prefers_size { 1 } else { FUNCTION_ALIGN };
    let mut assembler = Assembler {
        module,
        id,
        function,
        frame,
        settings,
        buffer: Buffer::new(function.blocks.len(), 4 * function.low.nodes.len()),
        unwinding: Unwinding::default(),
        is_framed: false,
        rules: Vec::new(),
        references: Vec::new(),
        calls: Vec::new(),
        inclusions: Vec::new(),
        debugged: global.attachment(MdKind::DBG).map(|subprogram| (subprogram, Vec::new())),
        align: global.align.map_or(1, |align| align.bytes()).max(least_align),
    };
    assembler.blocks(order)?;
    Ok(assembler.finish(order))
}

impl Assembler<'_> {
    fn blocks(&mut self, order: &[u32]) -> Result<(), String> {
        let blocks = &self.function.blocks;
        let protects = self.settings.unit.protects_branches;
        let mut positions = vec![0; blocks.len()];
        order.iter().enumerate().for_each(|(position, &block)| positions[block as usize] = position);
        // How often each block is reached by a jump from further on, and whether by an indirect one.
        let mut repeats = vec![0.0; blocks.len()];
        let mut is_indirect_target = vec![false; blocks.len()];
        is_indirect_target[0] = !self.settings.attrs.has(phinery_ir::Attr::NoCfCheck) && !self.settings.is_naked;
        for (position, block) in order.iter().map(|&block| &blocks[block as usize]).enumerate() {
            for (index, edge) in block.succs.iter().enumerate() {
                if positions[edge.to as usize] <= position {
                    repeats[edge.to as usize] += edge.frequency;
                }
                is_indirect_target[edge.to as usize] |=
                    block.exit == Exit::Indirect || index > 0 && matches!(block.exit, Exit::Invoke(_));
            }
        }

        let mut falling_in = 0.0;
        for (position, &index) in order.iter().enumerate() {
            let block = &blocks[index as usize];
            let repeats = repeats[index as usize];
            let is_loop_top = repeats >= MIN_ALIGNED_FREQUENCY
                && repeats >= MIN_SHARE_REPEATING * block.frequency
                && falling_in <= MAX_SHARE_FALLING_IN * block.frequency;
            if is_loop_top && self.settings.optimizes && !self.settings.prefers_size {
                self.buffer.align(LOOP_ALIGN);
            }
            self.buffer.bind(Label(index));
            self.enter(block.is_framed);
            if protects && is_indirect_target[index as usize] {
                self.put(x86::Inst::bare(Op::Endbr64));
            }
            let next = order.get(position + 1).copied();
            self.block(block, next)?;
            self.mark_for_debugger();
            falling_in = block.succs.iter().filter(|edge| Some(edge.to) == next).map(|edge| edge.frequency).sum();
        }
        Ok(())
    }

    #[inline]
    fn mark_for_debugger(&mut self) {
        if let Some((_, marks)) = &mut self.debugged {
            marks.push(self.buffer.mark());
        }
    }

    /// Once the buffer is finished.
    fn describe(&self, order: &[u32], length: u32) -> Option<debug::Description> {
        let (subprogram, marks) = self.debugged.as_ref()?;
        let mut offsets = marks.iter().map(|&mark| self.buffer.offset(mark));
        let of_block = |&block: &u32| {
            (block, offsets.by_ref().take(self.function.blocks[block as usize].insts.len() + 1).collect())
        };
        let layout: Vec<_> = order.iter().map(of_block).collect();
        let Self { module, function, frame, .. } = *self;
        let subject = debug::Subject { module, body: module.body(self.id)?, function, frame, layout: &layout };
        Some(debug::describe(subject, *subprogram, length))
    }

    fn block(&mut self, block: &Block, next: Option<u32>) -> Result<(), String> {
        for (index, inst) in block.insts.iter().enumerate() {
            self.mark_for_debugger();
            match &inst.kind {
                Kind::Plain(inst) => self.put(*inst),
                Kind::Guarded(cond, inst) => {
                    let after = self.buffer.new_label();
                    self.buffer.jump(Some(cond.inverse()), after);
                    self.put(*inst);
                    self.buffer.bind(after);
                }
                Kind::Call { call, target, operands } => {
                    let operands = self.function.operands_in(operands);
                    self.call(
                        &self.function.low.calls[*call as usize],
                        *target,
                        operands,
                        (index + 1 == block.insts.len()).then_some(block),
                    )?;
                }
                Kind::Prologue => self.prologue(block.inherits_flags),
                Kind::Epilogue => self.epilogue(block.inherits_flags),
                Kind::Exit => {}
                other => unreachable!("{other:?} is gone after allocation"),
            }
        }
        let mut jump = |cond, to| {
            if Some(to) != next {
                self.buffer.jump(cond, Label(to));
            }
        };
        match (block.exit, &block.succs[..]) {
            (Exit::Branch(cond), [taken, other]) if taken.to != other.to => {
                // If neither is next, the likelier gets the one jump that always runs.
                let inverts = Some(taken.to) == next || Some(other.to) != next && other.frequency > taken.frequency;
                let (cond, first, second) = if inverts { (cond.inverse(), other, taken) } else { (cond, taken, other) };
                jump(Some(cond), first.to);
                jump(None, second.to);
            }
            (Exit::Branch(_) | Exit::Jump | Exit::Invoke(_), [first, ..]) => jump(None, first.to),
            _ => {}
        }
        Ok(())
    }

    /// Encodes an instruction, with its anchor resolved or referred to.
    #[inline]
    pub fn put(&mut self, mut inst: x86::Inst) {
        let anchored = inst.memory.and_then(|address| Some((address, self.function.low.anchors.get(address.anchor)?)));
        match anchored {
            Some((address, Referent::Symbol(symbol, via))) => return self.put_with_symbol(inst, address, symbol, via),
            Some((address, referent)) => {
                let address = self.frame.resolve(self.function, address, referent, self.is_framed);
                inst.memory = Some(address);
                if inst.op == Op::Lea && address == Address::at(address.base, 0) {
                    inst = x86::Inst::new(Op::Mov, inst.size, inst.dst, &[address.base]);
                }
            }
            None => {}
        }
        x86::encode(&inst, &mut self.buffer.bytes);
    }

    pub fn put_with_symbol(&mut self, inst: x86::Inst, address: Address, symbol: Symbol, via: Via) {
        let is_relative = Referent::Symbol(symbol, via).is_rip_relative();
        let base = if is_relative { Reg::RIP } else { address.base };
        let fixups =
            x86::encode(&inst.with_memory(Address { base, displacement: 0, ..address }), &mut self.buffer.bytes);
        let kind = match via {
            Via::Relative | Via::Plt => RelocationKind::Relative32,
            Via::Absolute => RelocationKind::Signed32,
            // These tell the linker that it may do without the entry.
            Via::Got if matches!(inst.op, Op::Call | Op::Jmp) && inst.prefixes - Prefixes::VEX == Prefixes::empty() => {
                RelocationKind::RelaxableGot
            }
            Via::Got if inst.op == Op::Mov && inst.size == Size::Qword => RelocationKind::RelaxableGotWithRex,
            Via::Got => RelocationKind::Got,
            Via::ThreadOffset => RelocationKind::ThreadOffset32,
            Via::GotThreadOffset => RelocationKind::GotThreadOffset,
            Via::ModuleOffset => RelocationKind::ModuleOffset32,
            Via::GeneralDynamic => RelocationKind::GeneralDynamic,
            Via::LocalDynamic => RelocationKind::LocalDynamic,
        };
        // The processor counts from the instruction's end, and the linker from the field.
        let distance = if is_relative { (self.buffer.bytes.len() - fixups.displacement) as i64 } else { 0 };
        self.refer(fixups.displacement, kind, symbol, i64::from(address.displacement) - distance);
    }

    pub fn refer(&mut self, field: usize, kind: RelocationKind, symbol: Symbol, addend: i64) {
        self.references.push((self.buffer.mark_at(field), Reference { offset: 0, kind, symbol, addend }));
    }

    /// Where each `blockaddress` points. One that no indirect jump leads to still needs an address of its own.
    fn place_labels(&mut self, order: &[u32]) -> Vec<(phinery_ir::Symbol, Label)> {
        let function = self.function;
        let blocks = order.iter().map(|&block| &function.blocks[block as usize]);
        let mut labels: Vec<_> = blocks
            .filter(|block| block.exit == Exit::Indirect)
            .flat_map(|block| function.low.labels.iter().copied().zip(block.succs.iter().map(|edge| Label(edge.to))))
            .collect();
        let body = self.module.body(self.id).expect("a body");
        let reached: rustc_hash::FxHashSet<_> = function.low.labels.iter().collect();
        let all = body.blocks().iter().filter_map(|&block| body.address_label(block));
        for label in all.filter(|label| !reached.contains(label)) {
            let place = self.buffer.new_label();
            self.buffer.bind(place);
            self.put(x86::Inst::bare(Op::Int3));
            labels.push((label, place));
        }
        labels
    }

    fn finish(mut self, order: &[u32]) -> Code {
        let low = &self.function.low;
        let labels = self.place_labels(order);
        // Even an empty function needs an address of its own.
        if self.buffer.bytes.is_empty() {
            self.put(x86::Inst::bare(Op::Ud2));
        }

        let bytes = self.buffer.finish();
        let description = self.describe(order, bytes.len() as u32);
        let buffer = &self.buffer;
        let mut jump_tables = vec![Vec::new(); low.jump_tables.len()];
        for block in order.iter().map(|&block| &self.function.blocks[block as usize]) {
            if let Exit::Table(table) = block.exit {
                jump_tables[table as usize] = low.jump_tables[table as usize]
                    .iter()
                    .map(|&entry| buffer.offset_of(Label(block.succs[entry as usize].to)))
                    .collect();
            }
        }
        let site = |&MarkedCall { start, end, pad }: &MarkedCall| CallSite {
            bytes: buffer.offset(start)..buffer.offset(end),
            pad: pad.map(|(label, pad)| (buffer.offset_of(label), pad)),
        };
        let inclusion = |(start, object, labels): (Mark, Object, Vec<Label>)| Inclusion {
            offset: buffer.offset(start),
            object,
            labels: labels.into_iter().map(|label| buffer.offset_of(label)).collect(),
        };
        Code {
            id: self.id,
            bytes,
            align: self.align,
            frame_size: u64::from(self.frame.size) + self.frame.pushed_bytes() as u64 - 8,
            references: self
                .references
                .iter()
                .map(|&(mark, reference)| Reference { offset: buffer.offset(mark), ..reference })
                .collect(),
            frame_rules: self.rules.into_iter().map(|(mark, rule)| (buffer.offset(mark), rule)).collect(),
            exception_table: (!low.handlers.pads.is_empty())
                .then(|| ExceptionTable::new(&low.handlers, self.calls.iter().map(site))),
            jump_tables,
            labels: labels.into_iter().map(|(name, label)| (name, buffer.offset_of(label))).collect(),
            pool: low.anchors.pool.clone(),
            description,
            inclusions: self.inclusions.into_iter().map(inclusion).collect(),
        }
    }
}
