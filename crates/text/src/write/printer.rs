//! The state that one thread needs to print any part of a module.

use std::collections::VecDeque;

use phinery_ir::spelling::Output;
use phinery_ir::{
    Attachments, AttrSet, Block, Body, Context, EntityRef, GlobalId, Module, Opcode, Type, Value, sign_extend,
};
use rustc_hash::FxHashMap;

use super::labels::Labels;
use super::plan::Plan;
use super::snippets::{Snippet, Snippets};

pub struct Printer<'p> {
    pub out: Vec<u8>,
    pub module: &'p Module,
    pub cx: &'p Context,
    /// Of the function that is being printed.
    pub labels: Labels,
    /// What to write after each of the next labels of successors.
    pub edge_arguments: VecDeque<Vec<u8>>,
    /// Whether that function takes `...`.
    pub(super) is_variadic: bool,
    pub(super) plan: &'p Plan<'p>,
    /// The types, attribute sets and attachments that were spelled before.
    spelled: Snippets,
    types: FxHashMap<Type, Snippet>,
    sets: FxHashMap<AttrSet, Snippet>,
    attached: FxHashMap<Attachments, Snippet>,
}

impl Output for Printer<'_> {
    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }
}

impl<'p> Printer<'p> {
    pub(super) fn new(plan: &'p Plan<'p>) -> Self {
        Self {
            out: Vec::new(),
            module: plan.module,
            cx: &plan.module.cx,
            labels: Labels::default(),
            edge_arguments: VecDeque::new(),
            is_variadic: false,
            plan,
            spelled: Snippets::default(),
            types: FxHashMap::default(),
            sets: FxHashMap::default(),
            attached: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn ty(&mut self, ty: Type) -> &mut Self {
        match ty {
            Type::PTR => self.put("ptr"),
            Type::I64 => self.put("i64"),
            Type::I32 => self.put("i32"),
            _ => self.other_type(ty),
        }
    }

    fn other_type(&mut self, ty: Type) -> &mut Self {
        match ty {
            Type::I8 => self.put("i8"),
            Type::I1 => self.put("i1"),
            Type::VOID => self.put("void"),
            _ => {
                let snippet =
                    *self.types.entry(ty).or_insert_with(|| self.spelled.add(|out| out.spell_type(self.cx, ty)));
                self.spelled.copy(snippet, &mut self.out);
                self
            }
        }
    }

    /// A space and the attributes of a parameter or a result, if it has any.
    #[inline]
    pub(super) fn value_attrs(&mut self, set: AttrSet) -> &mut Self {
        if set != AttrSet::EMPTY {
            let spell =
                || self.spelled.add(|out| super::attributes::spell(out, self.cx, self.cx.attributes.get(set), false));
            let snippet = *self.sets.entry(set).or_insert_with(spell);
            self.spelled.copy(snippet, &mut self.out);
        }
        self
    }

    pub(super) fn instruction_attachments(&mut self, attachments: Attachments) -> &mut Self {
        if let Some(&snippet) = self.attached.get(&attachments) {
            self.spelled.copy(snippet, &mut self.out);
        } else {
            let start = self.out.len();
            self.attachments(", ", self.cx.metadata.attached(attachments));
            self.attached.insert(attachments, self.spelled.add(|out| out.bytes(&self.out[start..])));
        }
        self
    }

    /// A space and the group that holds `set`, unless it is empty.
    pub(super) fn group(&mut self, set: AttrSet) -> &mut Self {
        match self.plan.group_number(set) {
            Some(number) => self.put(" #").number(number),
            None => self,
        }
    }

    pub fn global_name(&mut self, id: GlobalId) -> &mut Self {
        match self.plan.global_label(id) {
            Some(label) => self.bytes(label),
            None => {
                let name = self.module.name(id);
                self.put("@").name(name)
            }
        }
    }

    #[inline]
    pub fn block(&mut self, block: Block) -> &mut Self {
        self.labels.text.copy(self.labels.blocks[block.index()], &mut self.out);
        self
    }

    #[inline]
    pub fn value(&mut self, body: &Body, value: Value) -> &mut Self {
        let label = self.labels.values[value.index()];
        if label.is_empty() {
            return self.leaf(body, value);
        }
        self.labels.text.copy(label, &mut self.out);
        self
    }

    #[inline]
    pub fn typed_value(&mut self, body: &Body, value: Value) -> &mut Self {
        self.ty(body.ty(value)).put(" ").value(body, value)
    }

    fn leaf(&mut self, body: &Body, value: Value) -> &mut Self {
        let row = &body[value];
        match (row.op, row.as_global(), row.as_metadata()) {
            (_, Some(id), _) => self.global_name(id),
            (_, _, Some(md)) => self.metadata(Some(md)),
            (Opcode::Int, ..) => self.integer(row.ty, row.bits()),
            (Opcode::Float, ..) => self.float(row.ty, row.bits()),
            (Opcode::Null, ..) => self.zero(row.ty),
            (Opcode::Undef, ..) => self.put("undef"),
            (Opcode::LocalMetadata, ..) => self.typed_value(body, row.first()),
            (Opcode::Forward, ..) => self.value(body, body.resolve(value)),
            (Opcode::Poison | Opcode::Removed, ..) => self.put("poison"),
            _ => match row.as_const() {
                Some(constant) => self.constant(constant),
                None => self.put("<badref>"),
            },
        }
    }

    #[inline]
    pub(super) fn integer(&mut self, ty: Type, bits: u128) -> &mut Self {
        match ty.int_width().unwrap_or(128) {
            1 => self.put(if bits == 0 { "false" } else { "true" }),
            width @ ..=64 => self.number(sign_extend(bits, width) as i64),
            width => self.number(sign_extend(bits, width)),
        }
    }

    pub(super) fn zero(&mut self, ty: Type) -> &mut Self {
        self.put(match ty {
            Type::TOKEN => "none",
            _ if ty.is_pointer() => "null",
            _ => "zeroinitializer",
        })
    }
}
