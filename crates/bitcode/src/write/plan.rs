//! Numbers all that a module's records refer to.

use phinery_ir::{
    AttrList, AttrSet, Const, Context, EntityRef, GlobalId, GlobalKind, Md, MdKind, Module, Symbol, SyncScope, Type,
    Value,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::constants::ConstantPool;
use super::metadata::MetadataNumbers;
use super::numbering::Numbering;
use super::survey::Survey;
use super::{Definition, formats};
use crate::codes::{self, ENTRY};
use crate::stream::Writer;

pub(super) struct Plan<'m> {
    pub module: &'m Module,
    pub cx: &'m Context,
    /// The variables, functions, aliases and ifuncs. They are the first values.
    pub globals: Vec<GlobalId>,
    global_numbers: Vec<u32>,
    pub constants: ConstantPool,
    pub types: Numbering<Type>,
    /// The first is the empty list.
    pub attribute_lists: Numbering<AttrList>,
    /// Each set, with its place in a signature.
    pub attribute_groups: Numbering<(u64, AttrSet)>,
    pub metadata: MetadataNumbers,
    pub kinds: Numbering<MdKind>,
    /// The numbers of the kind and the node, for each list of attachments that has just one.
    pub lone_attachments: Vec<Option<[u32; 2]>>,
    /// By global: the constants and the metadata that its body uses, in the order of first use.
    pub leaves: Vec<Vec<Value>>,
    pub bundle_tags: Numbering<Symbol>,
    pub sync_scopes: Numbering<SyncScope>,
    /// The index of each block whose address is taken.
    pub labels: FxHashMap<(GlobalId, Symbol), u64>,
}

impl<'m> Plan<'m> {
    pub fn new(module: &'m Module, shares: &[&[Definition]]) -> Self {
        let cx = &module.cx;
        let surveys: Vec<Survey> = shares.par_iter().map(|share| Survey::of(cx, share)).collect();
        let survey = surveys.into_iter().reduce(Survey::followed_by).unwrap_or_default();
        let mut plan = Self::of_globals(module);
        plan.labels.extend(survey.labels.iter().copied());
        // The commonest types get the shortest numbers.
        plan.types.extend([Type::PTR, Type::I32, Type::I64, Type::I8, Type::I1, Type::VOID]);
        survey.types.items().iter().for_each(|&ty| plan.add_type(ty));
        plan.sync_scopes.extend([SyncScope::SINGLE_THREAD, SyncScope::SYSTEM]);
        plan.sync_scopes.extend(survey.sync_scopes.items().iter().copied());
        plan.attribute_lists.add(AttrList::EMPTY);
        for site in survey.call_sites.items().iter().map(|&site| cx.call_site(site)) {
            plan.add_type(site.signature);
            plan.add_attributes(site.attrs);
            plan.bundle_tags.extend(site.bundles.iter().map(|bundle| bundle.tag));
        }
        for global in module.globals().iter().map(|&id| module.global(id)) {
            plan.add_type(global.value_type);
            plan.add_type(global.pointer_type());
            plan.add_attributes(plan.attributes_of(global));
        }
        plan.number_metadata(&survey);
        plan.number_constants(survey.constants.items());
        survey.leaves.into_iter().for_each(|(id, leaves)| plan.leaves[id.index()] = leaves);
        plan
    }

    fn of_globals(module: &'m Module) -> Self {
        let mut globals = module.globals().to_vec();
        globals.sort_by_key(|&id| match module.global(id).kind {
            GlobalKind::Variable(_) => 0,
            GlobalKind::Function(_) => 1,
            GlobalKind::Alias(_) => 2,
            GlobalKind::IFunc(_) => 3,
        });
        let mut global_numbers = vec![u32::MAX; module.global_bound()];
        (0..).zip(&globals).for_each(|(number, id)| global_numbers[id.index()] = number);
        Self {
            module,
            cx: &module.cx,
            constants: ConstantPool::default(),
            globals,
            global_numbers,
            types: Numbering::default(),
            attribute_lists: Numbering::default(),
            attribute_groups: Numbering::default(),
            metadata: MetadataNumbers::default(),
            kinds: Numbering::default(),
            lone_attachments: Vec::new(),
            leaves: vec![Vec::new(); module.global_bound()],
            bundle_tags: Numbering::default(),
            sync_scopes: Numbering::default(),
            labels: FxHashMap::default(),
        }
    }

    fn number_metadata(&mut self, survey: &Survey) {
        let module = self.module;
        let store = &self.cx.metadata;
        let of_instructions = survey.attachments.items().iter().map(|&list| store.attached(list));
        let of_globals = module.globals().iter().map(|&id| &module.global(id).attachments[..]);
        let attached: Vec<_> =
            of_instructions.chain(of_globals).flat_map(|list| store.in_written_order(list)).collect();
        let mut seen = FxHashSet::default();
        let one_of_each: Vec<(MdKind, Md)> = attached.iter().copied().filter(|&(kind, _)| seen.insert(kind)).collect();
        self.kinds.extend(store.in_written_order(&one_of_each).into_iter().map(|(kind, _)| kind));

        let named = module.named_metadata.iter().flat_map(|list| &list.operands);
        let roots = attached.iter().map(|(_, node)| node).chain(named).chain(&survey.metadata);
        self.metadata = MetadataNumbers::new(module, roots.copied());
        let lists = survey.attachments.items();
        self.lone_attachments.resize(lists.iter().map(|list| list.index() + 1).max().unwrap_or(0), None);
        for &list in lists {
            if let &[(kind, node)] = store.attached(list) {
                self.lone_attachments[list.index()] =
                    Some([self.kinds.number(kind) as u32, self.metadata.number(node) as u32]);
            }
        }
    }

    /// Numbers the module's constants, and the types in the constants that functions will number for themselves.
    fn number_constants(&mut self, in_functions: &[Const]) {
        let module = self.module;
        let mut shared = ConstantPool::default();
        let mut others = ConstantPool::default();
        let held = self.globals.iter().flat_map(|&id| module.global(id).constants());
        held.chain(self.metadata.constants(self.cx)).for_each(|constant| shared.add(self, constant));
        in_functions.iter().for_each(|&constant| others.add(self, constant));
        shared.items().iter().chain(others.items()).for_each(|&constant| self.add_types_of(constant));
        shared.start_at(self, self.globals.len() as u64);
        self.constants = shared;
    }

    /// A global's number as a value, unless it was removed.
    #[inline]
    pub fn global_number(&self, id: GlobalId) -> Option<u32> {
        self.global_numbers.get(id.index()).copied().filter(|&number| number != u32::MAX)
    }

    /// How many values the module has.
    pub fn value_count(&self) -> u64 {
        (self.globals.len() + self.constants.items().len()) as u64
    }

    /// Appends each attachment's kind and node.
    pub fn push_attachments(&self, fields: &mut Vec<u64>, attachments: &[(MdKind, Md)]) {
        let mut push =
            |&(kind, node): &(MdKind, Md)| fields.extend([self.kinds.number(kind), self.metadata.number(node)]);
        match attachments {
            [only] => push(only),
            _ => self.cx.metadata.in_written_order(attachments).iter().for_each(push),
        }
    }

    /// Writes the blocks that only list names.
    pub fn write_names(&self, out: &mut Writer) {
        let cx = self.cx;
        out.block(&formats::METADATA_KINDS, |out| {
            for (number, &kind) in (0..).zip(self.kinds.items()) {
                out.text(codes::metadata::KIND, &[number], cx.metadata.kind_name(kind));
            }
        });
        out.block(&formats::BUNDLE_TAGS, |out| {
            self.bundle_tags.items().iter().for_each(|&tag| out.text(ENTRY, &[], cx.text(tag)));
        });
        out.block(&formats::SYNC_SCOPES, |out| {
            self.sync_scopes.items().iter().for_each(|&scope| out.text(ENTRY, &[], cx.text(cx.sync_scope_name(scope))));
        });
    }
}
