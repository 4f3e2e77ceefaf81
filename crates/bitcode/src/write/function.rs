//! A function's block: its constants, the metadata that wraps its values, its instructions, names and attachments.
//!
//! The survey has listed the constants. One walk orders the results, which gives every value its number. A second writes the records.

use phinery_ir::{
    Attachments, Block, Body, Const, ConstKind, DebugKind, DebugOperand, DebugRecord, EntityRef, GlobalId, Md, Opcode,
    Value,
};

use super::constants::{ConstantPool, ConstantWriter};
use super::formats;
use super::metadata::push_rare_fields;
use super::numbering::Numbering;
use super::plan::Plan;
use crate::codes::{DEBUG_RECORDS, constant, inst, metadata, name};
use crate::stream::Writer;

/// In place of a number: the first walk has not met the value, or has met it and not yet numbered it.
const UNSEEN: u32 = u32::MAX;
const SEEN: u32 = u32::MAX - 1;

/// Writes functions, one after another. It keeps its memory from each to the next.
pub(super) struct FunctionWriter<'p, 'm> {
    pub plan: &'p Plan<'m>,
    pub out: Writer,
    pub fields: Vec<u64>,
    /// Each value's number.
    pub numbers: Vec<u32>,
    /// The number that the next result has.
    pub next_number: u32,
    /// Each block's place in the layout.
    positions: Vec<u32>,
    /// The constants that are all in their rows, each after its type's number.
    scalars: Vec<(u32, Value)>,
    /// The other constants.
    compounds: Vec<(Value, Const)>,
    pool: ConstantPool,
    /// The instructions that have results.
    results: Vec<Value>,
    /// The values that metadata wraps, which is numbered after the module's.
    wrapped: Numbering<Value>,
    /// The values of each `DIArgList`. These are numbered last, in the order of their uses.
    lists: Vec<Box<[Value]>>,
    next_list: u64,
    /// The attachments of instructions, each after the instruction's index.
    attached: Vec<(u64, Attachments)>,
}

impl<'p, 'm> FunctionWriter<'p, 'm> {
    pub fn new(plan: &'p Plan<'m>) -> Self {
        Self {
            plan,
            out: Writer::inside(&formats::MODULE),
            fields: Vec::new(),
            numbers: Vec::new(),
            next_number: 0,
            positions: Vec::new(),
            scalars: Vec::new(),
            compounds: Vec::new(),
            pool: ConstantPool::default(),
            results: Vec::new(),
            wrapped: Numbering::default(),
            lists: Vec::new(),
            next_list: 0,
            attached: Vec::new(),
        }
    }

    pub fn function(&mut self, id: GlobalId, body: &Body) {
        body.prefetch();
        let body: &Body = &body.with_separate_twin_edges();
        self.find_values(id, body);
        self.number_values(body);
        let opened = self.out.open(&formats::FUNCTION);
        self.out.record(inst::BLOCK_COUNT, &[body.blocks().len() as u64]);
        self.write_constants(body);
        self.write_metadata(body);
        self.write_instructions(body);
        self.write_names(body);
        self.write_attachments(id);
        self.out.close(opened);
    }

    fn find_values(&mut self, id: GlobalId, body: &Body) {
        self.numbers.clear();
        self.numbers.resize(body.value_bound(), UNSEEN);
        self.numbers[..body.args().len()].fill(SEEN);
        self.positions.resize(body.block_bound(), 0);
        self.scalars.clear();
        self.compounds.clear();
        self.pool.clear();
        self.results.clear();
        self.wrapped.clear();
        self.lists.clear();
        self.plan.leaves[id.index()].iter().for_each(|&leaf| self.find_leaf(body, leaf));
        for (position, &block) in (0..).zip(body.blocks()) {
            self.positions[block.index()] = position;
            for &inst in body.insts(block) {
                self.numbers[inst.index()] = SEEN;
                // Taking it back needs no branch on whether there is a result, which a processor cannot predict.
                self.results.push(inst.value());
                self.results.truncate(self.results.len() - usize::from(body.ty(inst).is_void()));
                if body.has_records() {
                    body.records(inst).for_each(|record| self.find_in_record(record));
                }
            }
        }
    }

    fn find_leaf(&mut self, body: &Body, leaf: Value) {
        let plan = self.plan;
        let row = &body[leaf];
        self.numbers[leaf.index()] = SEEN;
        match row.op {
            Opcode::Global if let Some(number) = row.as_global().and_then(|id| plan.global_number(id)) => {
                self.numbers[leaf.index()] = number;
            }
            Opcode::Global | Opcode::Const => {
                let constant = row.as_const().filter(|&constant| !plan.module.names_removed_global(constant));
                let constant = constant.unwrap_or_else(|| plan.cx.intern_const(row.ty, ConstKind::Poison));
                self.pool.add(plan, constant);
                self.compounds.push((leaf, constant));
            }
            Opcode::Metadata => {}
            Opcode::LocalMetadata => _ = self.wrapped.add(row.first()),
            _ => self.scalars.push((plan.types.number(row.ty) as u32, leaf)),
        }
    }

    fn find_in_record(&mut self, record: &DebugRecord) {
        if simple_value(record).is_some_and(|value| self.numbers[value.index()] != UNSEEN) {
            return;
        }
        self.wrapped.extend(record.values());
        for operand in record.operands() {
            if let DebugOperand::List(values) = operand {
                self.lists.push(values.clone());
            }
        }
    }

    fn number_values(&mut self, body: &Body) {
        let mut next = self.plan.value_count() as u32;
        self.scalars.sort_by_key(|&(ty, _)| ty);
        for value in body.args().chain(self.scalars.iter().map(|&(_, value)| value)) {
            self.numbers[value.index()] = next;
            next += 1;
        }
        self.pool.start_at(self.plan, next.into());
        for &(value, constant) in &self.compounds {
            self.numbers[value.index()] = self.pool.number(self.plan, constant) as u32;
        }
        self.next_number = next + self.pool.items().len() as u32;
        (self.next_number..).zip(&self.results).for_each(|(number, value)| self.numbers[value.index()] = number);
        self.next_list = self.plan.metadata.count() + self.wrapped.len();
    }

    fn write_constants(&mut self, body: &Body) {
        if self.scalars.is_empty() && self.pool.items().is_empty() {
            return;
        }
        self.out.block(&formats::CONSTANTS, |out| {
            let mut writer = ConstantWriter::new(self.plan, out, &mut self.fields);
            for row in self.scalars.iter().map(|&(_, value)| &body[value]) {
                writer.set_type(row.ty);
                match row.op {
                    Opcode::Null => writer.bare(constant::NULL),
                    Opcode::Undef => writer.bare(constant::UNDEF),
                    Opcode::Poison => writer.bare(constant::POISON),
                    _ => writer.number(row.ty, row.bits()),
                }
            }
            writer.pool(&self.pool);
        });
    }

    fn write_metadata(&mut self, body: &Body) {
        if self.wrapped.items().is_empty() && self.lists.is_empty() {
            return;
        }
        let opened = self.out.open(&formats::METADATA);
        for &value in self.wrapped.items() {
            self.out
                .record(metadata::VALUE, &[self.plan.types.number(body.ty(value)), self.numbers[value.index()].into()]);
        }
        for list in &self.lists {
            self.out.record(metadata::ARG_LIST, &list.iter().map(|&value| self.wrapper(value)).collect::<Vec<_>>());
        }
        self.out.close(opened);
    }

    /// The number of the metadata that wraps `value`.
    pub fn wrapper(&self, value: Value) -> u64 {
        self.plan.metadata.count() + self.wrapped.number(value)
    }

    #[inline]
    pub fn position(&self, block: Block) -> u64 {
        self.positions[block.index()].into()
    }

    fn write_instructions(&mut self, body: &Body) {
        self.attached.clear();
        let mut index = 0;
        let mut last_location = None;
        for &block in body.blocks() {
            for &inst in body.insts(block) {
                self.instruction(body, block, inst);
                self.next_number += u32::from(!body.ty(inst).is_void());
                if let Some(location) = body.location(inst) {
                    self.location(location, last_location.replace(location));
                }
                if body.has_records() {
                    body.records(inst).for_each(|record| self.debug_record(record));
                }
                if !body.attachments(inst).is_empty() {
                    self.attached.push((index, body.attachments(inst)));
                }
                index += 1;
            }
        }
    }

    fn location(&mut self, md: Md, last: Option<Md>) {
        if last == Some(md) {
            return self.out.record(inst::SAME_LOCATION, &[]);
        }
        let location = self.plan.cx.metadata.as_location(md).expect("a verified location");
        let reference = |md| self.plan.metadata.reference(md);
        self.fields.clear();
        self.fields.extend([u64::from(location.line), location.column.into()]);
        self.fields.extend([reference(location.scope), location.inlined_at.expand().map_or(0, reference)]);
        push_rare_fields(&mut self.fields, location);
        self.out.record(inst::LOCATION, &self.fields);
    }

    fn debug_record(&mut self, record: &DebugRecord) {
        let plan = self.plan;
        let mut code = DEBUG_RECORDS.encode(record.kind);
        let nodes = [record.location, record.variable].into_iter().chain(record.expression);
        self.fields.clear();
        self.fields.extend(nodes.map(|md| plan.metadata.number(md)));
        match simple_value(record).map(|value| self.numbers[value.index()]).filter(|&number| number < self.next_number)
        {
            Some(number) => {
                self.fields.push((self.next_number - number).into());
                code = inst::DEBUG_SIMPLE_VALUE;
            }
            None => self.debug_operand(&record.operand),
        }
        if let Some(link) = &record.link {
            self.fields.extend([link.id, link.address_expression].map(|md| plan.metadata.number(md)));
            self.debug_operand(&link.address);
        }
        self.out.record(code, &self.fields);
    }

    fn debug_operand(&mut self, operand: &DebugOperand) {
        let number = match operand {
            DebugOperand::None => return,
            DebugOperand::Node(md) => self.plan.metadata.number(*md),
            DebugOperand::Value(value) => self.wrapper(*value),
            DebugOperand::List(_) => {
                self.next_list += 1;
                self.next_list - 1
            }
        };
        self.fields.push(number);
    }

    /// LLVM's reader makes the names unique.
    fn write_names(&mut self, body: &Body) {
        let values = body.args().chain(self.results.iter().copied());
        let values = values.filter_map(|value| Some((name::VALUE, body.name(value)?, self.numbers[value.index()])));
        let blocks = body.blocks().iter().zip(0..);
        let blocks = blocks.filter_map(|(&block, position)| Some((name::BLOCK, body.block_name(block)?, position)));
        let mut names = values.chain(blocks).peekable();
        if names.peek().is_some() {
            self.out.block(&formats::NAMES, |out| {
                names.for_each(|(code, name, number)| out.text(code, &[number.into()], name))
            });
        }
    }

    fn write_attachments(&mut self, id: GlobalId) {
        let plan = self.plan;
        let own = &self.plan.module.global(id).attachments[..];
        if own.is_empty() && self.attached.is_empty() {
            return;
        }
        self.out.block(&formats::ATTACHMENTS, |out| {
            let mut write = |out: &mut Writer, index: Option<u64>, list| {
                self.fields.clear();
                self.fields.extend(index);
                plan.push_attachments(&mut self.fields, list);
                out.record(metadata::ATTACHMENT, &self.fields);
            };
            if !own.is_empty() {
                write(out, None, own);
            }
            for &(index, attachments) in &self.attached {
                match plan.lone_attachments[attachments.index()] {
                    Some([kind, node]) => out.common(formats::LONE_ATTACHMENT, [index, kind.into(), node.into()]),
                    None => write(out, Some(index), plan.cx.metadata.attached(attachments)),
                }
            }
        });
    }
}

/// The one value of a `#dbg_value`. If it comes earlier, the record names it without any metadata.
fn simple_value(record: &DebugRecord) -> Option<Value> {
    match (record.kind, &record.operand) {
        (DebugKind::Value, &DebugOperand::Value(value)) => Some(value),
        _ => None,
    }
}
