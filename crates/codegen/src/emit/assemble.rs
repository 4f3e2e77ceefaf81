//! Encodes the blocks in their order, and notes what the object's tables need to know about the bytes.

use gimli::write::CallFrameInstruction;
use phinery_ir::{GlobalId, Md, MdKind, Module};
use phinery_x86::{self as x86, Address, Anchor, Op, Prefixes, Reg, Size};

use super::buffer::{Buffer, Label, Mark};
use super::exceptions::{CallSite, ExceptionTable};
use super::frame::Frame;
use super::prologue::Unwinding;
use super::{Code, Inclusion, Reference};
use crate::anchor::{Referent, Symbol, Via};
use crate::debug;
use crate::low::{self, Callee};
use crate::machine::{Block, Exit, Function, Kind};
use crate::object::{Object, RelocationKind};
use crate::settings::Settings;

const LOOP_ALIGN: u32 = 16;
/// A loop is aligned if it runs this often, and is seldom entered through the padding.
const MIN_ALIGNED_FREQUENCY: f32 = 4.0;

struct MarkedCall {
    start: Mark,
    end: Mark,
    pad: Option<(Label, low::Block)>,
}

pub struct Assembler<'a> {
    module: &'a Module,
    id: GlobalId,
    pub function: &'a Function,
    pub frame: &'a Frame,
    pub settings: &'a Settings<'a>,
    pub buffer: Buffer,
    pub unwinding: Unwinding,
    pub is_framed: bool,
    pub rules: Vec<(Mark, CallFrameInstruction)>,
    references: Vec<(Mark, Reference)>,
    calls: Vec<MarkedCall>,
    inclusions: Vec<(Mark, Object, Vec<Label>)>,
    align: u64,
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
    let pool = function.low.anchors.pool.clone();
    let global = module.global(id);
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
        align: global.align.map_or(1, |align| align.bytes()).max(if settings.prefers_size { 1 } else { 16 }),
    };
    assembler.blocks(order)?;
    Ok(assembler.finish(order, pool))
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
                && repeats >= 0.5 * block.frequency
                && falling_in <= 0.2 * block.frequency;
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
                    let operands = &self.function.operands[operands.start as usize..operands.end as usize];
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

    fn put_with_symbol(&mut self, inst: x86::Inst, address: Address, symbol: Symbol, via: Via) {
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

    fn refer(&mut self, field: usize, kind: RelocationKind, symbol: Symbol, addend: i64) {
        self.references.push((self.buffer.mark_at(field), Reference { offset: 0, kind, symbol, addend }));
    }

    /// Some bytes that end in the opcode of a relative call or jump, and then its distance.
    fn put_direct(&mut self, bytes: &[u8], symbol: Symbol) {
        self.buffer.bytes.extend_from_slice(bytes);
        self.refer(self.buffer.bytes.len(), RelocationKind::Plt32, symbol, -4);
        self.buffer.bytes.extend_from_slice(&[0; 4]);
    }

    fn symbol_of(&self, anchor: Anchor) -> (Symbol, Via) {
        match self.function.low.anchors.get(anchor) {
            Some(Referent::Symbol(symbol, via)) => (symbol, via),
            other => unreachable!("{other:?} is no symbol"),
        }
    }

    /// `ended` is the block, if the call is its last instruction.
    fn call(
        &mut self,
        call: &low::Call,
        target: Option<x86::Inst>,
        operands: &[Reg],
        ended: Option<&Block>,
    ) -> Result<(), String> {
        const CALL: u8 = 0xe8;
        const JUMP: u8 = 0xe9;
        let exit = ended.map(|block| block.exit);
        let start = self.buffer.mark();
        match &call.callee {
            Callee::Direct(anchor) => {
                self.put_direct(&[if exit == Some(Exit::TailCall) { JUMP } else { CALL }], self.symbol_of(*anchor).0)
            }
            Callee::Indirect => self.put(target.expect("an indirect call has its instruction")),
            Callee::Caller => self.put(x86::Inst::bare(Op::Ret)),
            Callee::Instruction(inst) => {
                self.put(if self.settings.features.contains(x86::Features::AVX) {
                    inst.with_prefixes(Prefixes::VEX)
                } else {
                    *inst
                });
                if let Some((cond, &register)) = call.flag_result.zip(call.results.last()) {
                    self.put(x86::Inst::new(Op::Set, Size::Dword, register, &[]).with_cond(cond));
                }
            }
            Callee::ThreadLocal(anchor) => self.thread_local(*anchor),
            Callee::SetJump => self.set_jump(),
            Callee::LongJump => self.long_jump(),
            Callee::Assembly(statement) => {
                let labels =
                    ended.filter(|block| block.exit == Exit::Invoke(None)).map_or(&[][..], |block| &block.succs[1..]);
                self.include(statement, operands, labels.iter().map(|edge| Label(edge.to)).collect())?;
            }
        }
        if call.uses_stack() && exit != Some(Exit::TailCall) || matches!(exit, Some(Exit::Invoke(_))) {
            let pad = if let Some((Exit::Invoke(Some(pad)), block)) = exit.zip(ended) {
                Some((Label(block.succs[1].to), pad))
            } else {
                None
            };
            self.calls.push(MarkedCall { start, end: self.buffer.mark(), pad });
        }
        // `longjmp` comes back by an indirect jump.
        if call.returns_twice && self.settings.unit.protects_branches && !matches!(call.callee, Callee::SetJump) {
            self.put(x86::Inst::bare(Op::Endbr64));
        }
        Ok(())
    }

    /// The general form is padded with prefixes, so that the linker has room for what it puts in its place.
    fn thread_local(&mut self, anchor: Anchor) {
        const GET_ADDRESS: Symbol = Symbol::Library("__tls_get_addr");
        let is_general = self.symbol_of(anchor).1 == Via::GeneralDynamic;
        if is_general {
            self.buffer.bytes.push(0x66);
        }
        self.put(x86::Inst::new(Op::Lea, Size::Qword, Reg::RDI, &[]).with_memory(Address { anchor, ..Address::ZERO }));
        if !self.settings.unit.library_uses_got {
            return self.put_direct(if is_general { &[0x66, 0x66, 0x48, 0xe8] } else { &[0xe8] }, GET_ADDRESS);
        }
        if is_general {
            self.buffer.bytes.extend_from_slice(&[0x66, 0x48]);
        }
        self.put_with_symbol(x86::Inst::bare(Op::Call), Address::ZERO, GET_ADDRESS, Via::Got);
    }

    /// The buffer holds the frame pointer, the place to resume at, and the stack pointer.
    fn set_jump(&mut self) {
        let mut rest = Vec::new();
        x86::encode(&crate::machine::store(Reg::RAX, true, Size::Qword, Address::at(Reg::RDI, 8)), &mut rest);
        x86::encode(&x86::Inst::new(Op::Xor, Size::Dword, Reg::RAX, &[Reg::RAX, Reg::RAX]), &mut rest);
        let mut resumed = Vec::new();
        if self.settings.unit.protects_branches {
            x86::encode(&x86::Inst::bare(Op::Endbr64), &mut resumed);
        }
        x86::encode(&x86::Inst::new(Op::MovOi, Size::Dword, Reg::RAX, &[]).with_imm(1), &mut resumed);
        x86::encode_jump(None, true, resumed.len() as i32, &mut rest);
        self.put(
            x86::Inst::new(Op::Lea, Size::Qword, Reg::RAX, &[]).with_memory(Address::at(Reg::RIP, rest.len() as i32)),
        );
        self.buffer.bytes.extend(rest.into_iter().chain(resumed));
    }

    fn long_jump(&mut self) {
        for (register, offset) in [(Reg::RBP, 0), (Reg::RAX, 8), (Reg::RSP, 16)] {
            self.put(crate::machine::load(register, true, Size::Qword, Address::at(Reg::RDI, offset)));
        }
        self.put(x86::Inst::new(Op::Jmp, Size::Dword, Reg::NONE, &[Reg::RAX]));
    }

    fn include(
        &mut self,
        statement: &crate::assembly::Statement,
        registers: &[Reg],
        labels: Vec<Label>,
    ) -> Result<(), String> {
        let resolve = |address: Address| match self.function.low.anchors.get(address.anchor) {
            Some(referent) => self.frame.resolve(self.function, address, referent, self.is_framed),
            None => address,
        };
        let unique = format!("{}_{}", phinery_ir::EntityRef::index(self.id), self.inclusions.len());
        let text = statement.fill_in(&crate::assembly::Places {
            module: self.module,
            registers,
            in_frame: &resolve,
            unique,
        })?;
        let object = crate::assembly::assemble(&text, self.settings.unit.options.assembler)?;
        let code = &object.sections[crate::assembly::TEXT];
        // Its own padding is right only if it starts aligned as it would have in its own object.
        if code.align > 1 {
            self.align = self.align.max(code.align);
            self.buffer.align(code.align as u32);
        }
        let start = self.buffer.mark();
        self.buffer.bytes.extend_from_slice(&code.data);
        self.inclusions.push((start, object, labels));
        Ok(())
    }

    fn finish(mut self, order: &[u32], pool: Vec<Box<[u8]>>) -> Code {
        let low = &self.function.low;
        let blocks = || order.iter().map(|&block| &self.function.blocks[block as usize]);
        let mut labels: Vec<_> = blocks()
            .filter(|block| block.exit == Exit::Indirect)
            .flat_map(|block| low.labels.iter().copied().zip(block.succs.iter().map(|edge| Label(edge.to))))
            .collect();
        // A label that no indirect jump leads to still needs an address of its own, and so does an empty function.
        let body = self.module.body(self.id).expect("a body");
        let reached: rustc_hash::FxHashSet<_> = low.labels.iter().collect();
        for label in
            body.blocks().iter().filter_map(|&block| body.address_label(block)).filter(|label| !reached.contains(label))
        {
            let place = self.buffer.new_label();
            self.buffer.bind(place);
            self.put(x86::Inst::bare(Op::Int3));
            labels.push((label, place));
        }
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
            pool,
            description,
            inclusions: self.inclusions.into_iter().map(inclusion).collect(),
        }
    }
}
