//! Numbers a module's metadata, attribute groups and unnamed globals, and lists the types that it uses.
//!
//! One walk does this in LLVM's order, by first use. So the text does not depend on the order in which things were
//! interned, and functions can then be printed independently.

use phinery_ir::spelling::Output;
use phinery_ir::{
    AttrList, AttrPlace, AttrSet, Body, ComdatId, Const, ConstKind, Context, DebugOperand, DebugRecord, EntityRef,
    Field, GlobalId, GlobalKind, Md, MdData, MdKind, Module, NodeKind, NodeMap, Opcode, Symbol, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Bodies;
use super::labels::Labels;
use super::snippets::{Snippet, Snippets};

pub(super) struct Plan<'m> {
    pub module: &'m Module,
    cx: &'m Context,
    /// The variables, aliases, ifuncs and functions.
    pub globals: [Vec<GlobalId>; 4],
    pub comdats: Vec<ComdatId>,
    pub structs: Vec<Type>,
    pub nodes: Vec<Md>,
    pub groups: Vec<AttrSet>,
    pub labels: Snippets,
    global_labels: Vec<Snippet>,
    pub block_labels: FxHashMap<(GlobalId, Symbol), Snippet>,
    /// One more than each node's number.
    node_numbers: NodeMap<u32>,
    group_numbers: FxHashMap<AttrSet, u32>,
    seen_types: FxHashSet<Type>,
    seen_constants: Seen,
    seen_attachments: Seen,
    seen_sites: Seen,
    seen_sets: Seen,
    stack: Vec<Md>,
}

#[derive(Default)]
struct Seen(Vec<bool>);

impl Seen {
    #[inline]
    fn is_new(&mut self, index: usize) -> bool {
        if index >= self.0.len() {
            self.0.resize(2 * index + 16, false);
        }
        !std::mem::replace(&mut self.0[index], true)
    }
}

/// The fields that LLVM stores, and so numbers, ahead of those that it prints first.
fn leading_fields(kind: NodeKind) -> &'static [Field] {
    use Field::*;
    match kind {
        NodeKind::Subprogram => &[File, Scope, Type, Unit, Declaration, RetainedNodes],
        NodeKind::DerivedType | NodeKind::CompositeType | NodeKind::SubrangeType => &[File, Scope, Size, Offset],
        NodeKind::LexicalBlock | NodeKind::LexicalBlockFile | NodeKind::Module => &[File],
        _ => &[],
    }
}

impl<'m> Plan<'m> {
    /// A plan for just one function.
    pub fn of_function(module: &'m Module, id: GlobalId, body: &Body) -> Self {
        let mut plan = Self::new(module);
        plan.function_group(id);
        plan.global(id, Some(body));
        plan
    }

    pub fn of_module(module: &'m Module, bodies: &Bodies) -> Self {
        let mut plan = Self::new(module);
        plan.whole_module(bodies);
        plan
    }

    fn new(module: &'m Module) -> Self {
        let mut plan = Self {
            module,
            cx: &module.cx,
            globals: Default::default(),
            comdats: Vec::new(),
            structs: Vec::new(),
            nodes: Vec::new(),
            groups: Vec::new(),
            labels: Snippets::default(),
            global_labels: vec![Snippet::default(); module.global_bound()],
            block_labels: FxHashMap::default(),
            node_numbers: NodeMap::default(),
            group_numbers: FxHashMap::default(),
            seen_types: FxHashSet::default(),
            seen_constants: Seen::default(),
            seen_attachments: Seen::default(),
            seen_sites: Seen::default(),
            seen_sets: Seen::default(),
            stack: Vec::new(),
        };
        plan.label_globals();
        plan
    }

    fn label_globals(&mut self) {
        let module = self.module;
        for &id in module.globals() {
            let [variables, aliases, ifuncs, functions] = &mut self.globals;
            match module.global(id).kind {
                GlobalKind::Variable(_) => variables.push(id),
                GlobalKind::Alias(_) => aliases.push(id),
                GlobalKind::IFunc(_) => ifuncs.push(id),
                GlobalKind::Function(_) => functions.push(id),
            }
        }
        let mut numbers = 0_u32..;
        for &id in self.globals.iter().flatten() {
            self.global_labels[id.index()] = self.labels.add(|out| match module.name(id) {
                [] => out.put("@").number(numbers.next().unwrap_or_default()),
                name => out.put("@").name(name),
            });
        }
    }

    fn whole_module(&mut self, bodies: &Bodies) {
        let module = self.module;
        let [variables, aliases, ifuncs, functions] = self.globals.clone();
        let mut seen_comdats = Seen::default();
        let comdats = functions.iter().chain(&variables).filter_map(|&id| module.global(id).comdat);
        self.comdats = comdats.filter(|comdat| seen_comdats.is_new(comdat.index())).collect();
        [variables, aliases, ifuncs].into_iter().flatten().for_each(|id| self.global(id, None));
        module.named_metadata.iter().flat_map(|list| &list.operands).for_each(|&node| self.metadata(node));
        functions.iter().for_each(|&id| self.function_group(id));
        functions.iter().for_each(|&id| self.global(id, bodies(id)));
        // Numbered structs come first, in their order, and the named ones stay in the order of first use.
        self.structs.sort_by_key(|&ty| module.cx.struct_number(ty).unwrap_or(u32::MAX));
    }

    fn function_group(&mut self, id: GlobalId) {
        if let Some(function) = self.module.global(id).as_function() {
            self.group(self.cx.attributes.set_at(function.attrs, AttrPlace::Function));
        }
    }

    fn global(&mut self, id: GlobalId, body: Option<&Body>) {
        let global = self.module.global(id);
        self.ty(global.value_type);
        global.constants().for_each(|constant| self.constant(constant));
        self.attachments(&global.attachments);
        match &global.kind {
            GlobalKind::Variable(variable) => self.group(variable.attrs),
            GlobalKind::Function(function) => self.attribute_types(function.attrs),
            _ => {}
        }
        if let Some(body) = body {
            self.body(id, body);
        }
    }

    fn body(&mut self, id: GlobalId, body: &Body) {
        body.prefetch();
        let cx = self.cx;
        for inst in body.all_insts() {
            if body.has_records() {
                body.records(inst).for_each(|record| self.record(body, record));
            }
            let row = &body[inst];
            self.ty(row.ty);
            body.operands(inst).iter().for_each(|&operand| self.value(body, operand));
            if matches!(row.op, Opcode::Alloca | Opcode::Gep) {
                self.ty(row.element_type());
            } else if row.op.is_call() && self.seen_sites.is_new(row.call_site().index()) {
                let site = cx.call_site(row.call_site());
                self.ty(site.signature);
                self.group(cx.attributes.set_at(site.attrs, AttrPlace::Function));
                self.attribute_types(site.attrs);
            }
            if let Some(location) = body.location(inst) {
                self.metadata(location);
            }
            let attachments = body.attachments(inst);
            if !attachments.is_empty() && self.seen_attachments.is_new(attachments.index()) {
                self.attachments(cx.metadata.attached(attachments));
            }
        }
        self.label_addressed_blocks(id, body);
    }

    /// A `blockaddress` may be printed before its function, or by another thread, so its label is settled here.
    fn label_addressed_blocks(&mut self, id: GlobalId, body: &Body) {
        let mut labelled =
            body.blocks().iter().filter_map(|&block| Some((block, body.address_label(block)?))).peekable();
        if labelled.peek().is_some() {
            let mut labels = Labels::default();
            labels.assign(body);
            for (block, label) in labelled {
                self.block_labels.insert((id, label), self.labels.add(|out| out.bytes(labels.block(block))));
            }
        }
    }

    #[inline]
    fn record(&mut self, body: &Body, record: &DebugRecord) {
        self.debug_operand(body, &record.operand);
        self.metadata(record.variable);
        if let Some(expression) = record.expression {
            self.metadata(expression);
        }
        self.metadata(record.location);
        if let Some(link) = &record.link {
            self.metadata(link.id);
            self.debug_operand(body, &link.address);
            self.metadata(link.address_expression);
        }
    }

    fn debug_operand(&mut self, body: &Body, operand: &DebugOperand) {
        match operand {
            DebugOperand::Node(node) => self.metadata(*node),
            _ => operand.values().iter().for_each(|&value| self.value(body, value)),
        }
    }

    #[inline]
    fn value(&mut self, body: &Body, value: Value) {
        let row = &body[value];
        match row.op {
            Opcode::Const => row.as_const().into_iter().for_each(|constant| self.constant(constant)),
            Opcode::Metadata => row.as_metadata().into_iter().for_each(|md| self.metadata(md)),
            Opcode::Null | Opcode::Undef | Opcode::Poison => self.ty(row.ty),
            _ => {}
        }
    }

    fn attachments(&mut self, attachments: &[(MdKind, Md)]) {
        self.cx.metadata.in_written_order(attachments).into_iter().for_each(|(_, node)| self.metadata(node));
    }

    fn group(&mut self, set: AttrSet) {
        if set != AttrSet::EMPTY {
            self.group_numbers.entry(set).or_insert_with(|| {
                self.groups.push(set);
                self.groups.len() as u32 - 1
            });
        }
    }

    fn attribute_types(&mut self, list: AttrList) {
        let store = &self.cx.attributes;
        for &set in [store.set_at(list, AttrPlace::Function)].iter().chain(store.param_sets(list)) {
            if self.seen_sets.is_new(set.index()) {
                let attrs = store.get(set);
                attrs.known().iter().filter_map(|attr| attrs.ty(attr)).for_each(|ty| self.ty(ty));
            }
        }
    }

    #[inline]
    fn ty(&mut self, ty: Type) {
        if !ty.is_scalar() && !ty.is_void() && self.seen_types.insert(ty) {
            self.new_type(ty);
        }
    }

    fn new_type(&mut self, ty: Type) {
        if ty.is_named_struct() {
            self.structs.push(ty);
        }
        self.cx.type_parts(ty).for_each(|part| self.ty(part));
    }

    fn constant(&mut self, constant: Const) {
        if self.seen_constants.is_new(constant.index()) {
            let data = self.cx.constant(constant);
            self.ty(data.ty);
            if let ConstKind::Expr(expr) = &data.kind {
                self.ty(expr.source_type);
            }
            data.kind.parts().iter().for_each(|&part| self.constant(part));
        }
    }

    #[inline]
    fn metadata(&mut self, md: Md) {
        if !md.is_node() || self.node_numbers.get(md) == 0 {
            self.new_metadata(md);
        }
    }

    /// Numbers what `root` reaches, in pre-order.
    fn new_metadata(&mut self, root: Md) {
        self.stack.push(root);
        while let Some(md) = self.stack.pop() {
            if md.is_node() {
                let number = self.node_numbers.entry(md);
                if *number != 0 {
                    continue;
                }
                self.nodes.push(md);
                *number = self.nodes.len() as u32;
            }
            match self.cx.metadata.get(md) {
                MdData::Location(location) => {
                    self.stack.extend(location.inlined_at.expand().into_iter().chain([location.scope]))
                }
                MdData::Node(node) => {
                    let matters = |md: &Md| md.is_node() || md.is_constant();
                    self.stack
                        .extend(node.operands.iter().rev().filter_map(|operand| operand.expand()).filter(matters));
                    self.stack.extend(
                        leading_fields(node.kind).iter().rev().filter_map(|&field| node.get(field)).filter(matters),
                    );
                }
                MdData::Const(constant) => self.constant(constant),
                _ => {}
            }
        }
    }

    #[inline]
    pub fn node_number(&self, node: Md) -> u32 {
        self.node_numbers.get(node).wrapping_sub(1)
    }

    pub fn group_number(&self, set: AttrSet) -> Option<u32> {
        self.group_numbers.get(&set).copied()
    }

    /// A global's label, unless it was declared or removed while a pass was running.
    #[inline]
    pub fn global_label(&self, id: GlobalId) -> Option<&[u8]> {
        self.global_labels.get(id.index()).filter(|label| !label.is_empty()).map(|&label| self.labels.get(label))
    }
}
