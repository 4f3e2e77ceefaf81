//! The blocks that exist before the function runs, and what is true of them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use phinery_analysis::UNADDRESSED;
use phinery_ir::{Const, GlobalId, GlobalKind, Linkage, Module, UnnamedAddr};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::ADDRESS_WIDTH;
use rustc_hash::FxHashSet;

use super::{BLOCK_WIDTH, Location};
use crate::Function;
use crate::smt::{Sort, Term, Terms};

/// The solver is told that blocks do not overlap only if there are at most this many.
const MAX_DISJOINT: usize = 10;

/// A global that one of the functions mentions.
#[derive(Clone)]
pub struct Global<'a> {
    pub module: &'a Module,
    pub id: GlobalId,
    pub start: Location,
    size: Term,
    pub is_constant: bool,
    /// What a constant is known to hold.
    pub contents: Option<Const>,
}

/// What source and target share.
pub struct Outside<'a> {
    pub t: &'a Terms,
    pub address_width: u32,
    pub big_endian: bool,
    null_is_valid: bool,
    /// What holds of the inputs.
    facts: RefCell<Vec<Term>>,
    pub globals: RefCell<Vec<Global<'a>>>,
    /// The blocks whose bounds have been asked for.
    blocks: RefCell<Vec<Term>>,
    local_names: RefCell<Vec<(Vec<u8>, u32)>>,
    addresses_matter: Cell<bool>,
    has_unmatched_globals: Cell<bool>,
}

/// The address whose high bits are `bits`.
pub fn aligned(t: &Terms, bits: Term, align_log2: u32) -> Term {
    t.extend(if align_log2 == 0 { bits } else { t.concat(bits, t.constant(align_log2, 0)) }, ADDRESS_WIDTH, false)
}

/// Of two ranges, each a base and a size.
pub fn are_disjoint(t: &Terms, (a, a_size): (Term, Term), (b, b_size): (Term, Term)) -> Term {
    t.either(t.ule(t.add(a, a_size), b), t.ule(t.add(b, b_size), a))
}

impl<'a> Outside<'a> {
    pub fn new(t: &'a Terms, module: &Module, null_is_valid: bool) -> Self {
        Outside {
            t,
            address_width: module.cx.layout.pointer_width(0),
            big_endian: module.cx.layout.is_big_endian(),
            null_is_valid,
            facts: RefCell::default(),
            globals: RefCell::default(),
            blocks: RefCell::default(),
            local_names: RefCell::default(),
            addresses_matter: Cell::new(false),
            has_unmatched_globals: Cell::new(false),
        }
    }

    pub fn assume(&self, fact: Term) {
        self.facts.borrow_mut().push(fact);
    }

    /// Notes that a function can tell where blocks lie.
    pub fn observe_addresses(&self) {
        self.addresses_matter.set(true);
    }

    pub fn addresses_matter(&self) -> bool {
        self.addresses_matter.get()
    }

    /// The number of the `nth` block that a function makes under this name.
    pub fn local_number(&self, name: &[u8], nth: u32) -> u128 {
        let mut names = self.local_names.borrow_mut();
        let known = names.iter().position(|known| known.0 == name && known.1 == nth);
        known.unwrap_or_else(|| {
            names.push((name.into(), nth));
            names.len() - 1
        }) as u128
    }

    /// An object does not start at null, does not wrap, and takes less than half the address space.
    pub fn is_valid_range(&self, base: Term, size: Term) -> Term {
        let t = self.t;
        let last = self.t.extend(self.t.all_ones(self.address_width), ADDRESS_WIDTH, false);
        let small = t.is_zero(t.extract(size, self.address_width - 1, ADDRESS_WIDTH + 1 - self.address_width));
        t.all([t.either(t.truth(self.null_is_valid), t.not(t.is_zero(base))), small, t.ule(base, t.sub(last, size))])
    }

    /// A block's base and size, with nothing assumed of them.
    fn raw_bounds(&self, block: Term) -> (Term, Term) {
        ["base", "size"].map(|name| self.t.apply(name, &[block], Sort::Bits(ADDRESS_WIDTH))).into()
    }

    /// A block's base and size.
    pub fn bounds(&self, block: Term) -> (Term, Term) {
        let t = self.t;
        let zero = self.t.constant(ADDRESS_WIDTH, 0);
        if let Some(global) = self.globals.borrow().iter().find(|global| global.start.block == block) {
            return (global.start.address, global.size);
        } else if t.value(block) == Some(0) && !self.null_is_valid {
            return (zero, zero);
        }
        let (base, size) = self.raw_bounds(block);
        if !self.blocks.borrow().contains(&block) {
            self.blocks.borrow_mut().push(block);
            let valid = self.is_valid_range(base, size);
            let null = t.both(t.is_zero(base), if self.null_is_valid { valid } else { t.is_zero(size) });
            self.assume(t.select(t.is_zero(block), null, valid));
        }
        (base, size)
    }

    fn property(&self, name: &'static str, block: Term, of_global: impl Fn(&Global) -> bool) -> Term {
        let known = self.globals.borrow().iter().find(|global| global.start.block == block).map(of_global);
        known.map_or_else(|| self.t.apply(name, &[block], Sort::Bool), |holds| self.t.truth(holds))
    }

    pub fn is_writable(&self, block: Term) -> Term {
        self.property("writable", block, |global| !global.is_constant)
    }

    pub fn is_heap(&self, block: Term) -> Term {
        self.property("heap", block, |_| false)
    }

    /// Is it alive when the function starts?
    pub fn is_alive(&self, block: Term) -> Term {
        self.property("alive", block, |_| true)
    }

    /// May a call free it? Not if a parameter says that it is `dereferenceable`.
    pub fn is_freeable(&self, block: Term) -> Term {
        self.t.both(self.is_heap(block), self.property("freeable", block, |_| false))
    }

    /// Makes the globals that the functions name known before either runs, so that both can tell
    /// when a pointer from outside points to one.
    pub fn mention_globals(&self, functions: [Function<'a>; 2]) {
        let [in_source, in_target] = functions.map(|Function { module, body, .. }| {
            let operands = body.all_insts().flat_map(|inst| body.operands(inst));
            let mut work: Vec<Const> =
                operands.filter_map(|&operand| body.to_const(&module.cx, body.resolve(operand))).collect();
            let mut seen = FxHashSet::default();
            let mut names = BTreeSet::new();
            while let Some(id) = work.pop() {
                let kind = &module.cx.constant(id).kind;
                work.extend(kind.parts().iter().filter(|&&part| seen.insert(part)));
                if let Some(id) = kind.global().filter(|&id| module.global(id).as_variable().is_some()) {
                    self.global(module, id);
                    names.extend(module.global(id).linkage.is_local().then(|| module.name(id)));
                }
            }
            names
        });
        self.has_unmatched_globals.set(!in_target.is_subset(&in_source) && !in_source.is_empty());
    }

    /// Might the target have renamed or merged one of the source's globals?
    pub fn has_unmatched_globals(&self) -> bool {
        self.has_unmatched_globals.get()
    }

    /// Has the optimizer noted of some static that no pointer reaches it? The model does not know that.
    pub fn has_unaddressed_globals(&self) -> bool {
        self.globals.borrow().iter().any(|Global { module, id, .. }| {
            let attrs = module.global(*id).as_variable().map(|variable| module.cx.attributes.get(variable.attrs));
            attrs.is_some_and(|attrs| attrs.string(UNADDRESSED).is_some())
        })
    }

    /// Where a variable or a function lies. Globals of two modules are one if their names are.
    pub fn global(&self, module: &'a Module, id: GlobalId) -> Option<Location> {
        let t = self.t;
        let global = module.global(id);
        let is_same = |known: &&Global| match std::ptr::eq(known.module, module) {
            true => known.id == id,
            false => known.module.name(known.id) == module.name(id) && (known.id == id || !module.name(id).is_empty()),
        };
        if let Some(known) = self.globals.borrow().iter().find(is_same) {
            return Some(known.start);
        }
        if global.linkage == Linkage::ExternWeak || global.address_space != 0 {
            return None;
        }
        let (is_constant, declared_size) = match &global.kind {
            GlobalKind::Variable(variable) => {
                (variable.is_constant, module.cx.alloc_size(global.value_type).unwrap_or(0))
            }
            GlobalKind::Function(_) => (true, 1),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => return None,
        };
        let align_log2 =
            global.align.unwrap_or(module.cx.abi_align(global.value_type)).log2().min(self.address_width - 2);
        let block = t.constant(BLOCK_WIDTH, 1 + self.globals.borrow().len() as u128);
        let base = aligned(t, t.input(Sort::Bits(self.address_width - align_log2)), align_log2);
        // The definition that the linker picks may be larger than this module's idea of it.
        let least = t.constant(ADDRESS_WIDTH, declared_size.into());
        let (raw_base, raw_size) = self.raw_bounds(block);
        let size = if global.is_declaration() || module.is_interposable(id) { raw_size } else { least };
        self.assume(t.all([
            self.is_valid_range(base, size),
            t.ule(least, size),
            t.eq(raw_base, base),
            t.eq(raw_size, size),
        ]));
        let writable = t.eq(self.is_writable(block), t.truth(!is_constant));
        self.assume(t.all([writable, self.is_alive(block), t.not(self.is_heap(block))]));

        let start = Location { block, address: base };
        let contents = module.definitive_initializer(id).filter(|_| is_constant);
        self.globals.borrow_mut().push(Global { module, id, start, size, is_constant, contents });
        Some(start)
    }

    /// The blocks that are kept apart, with their ranges. The linker may merge constants whose
    /// addresses do not matter.
    fn separate_blocks(&self) -> Vec<(Term, (Term, Term))> {
        let globals = self.globals.borrow();
        let distinct =
            globals.iter().filter(|global| global.module.global(global.id).unnamed_addr != UnnamedAddr::Global);
        let others = self.blocks.borrow().clone().into_iter().map(|block| (block, self.raw_bounds(block)));
        others.chain(distinct.map(|global| (global.start.block, (global.start.address, global.size)))).collect()
    }

    pub fn ranges(&self) -> impl Iterator<Item = (Term, Term)> + use<> {
        self.separate_blocks().into_iter().take(MAX_DISJOINT).map(|(_, range)| range)
    }

    /// Could a counterexample have blocks that overlap, and depend on that?
    pub fn may_overlap(&self) -> bool {
        self.addresses_matter() && self.separate_blocks().len() > MAX_DISJOINT
    }

    /// Everything that holds of the inputs.
    pub fn facts(&self) -> Vec<Term> {
        let t = self.t;
        let mut facts = self.facts.borrow().clone();
        let mut blocks = self.separate_blocks();
        blocks.truncate(if self.addresses_matter() { MAX_DISJOINT } else { 0 });
        for (index, &(block, range)) in blocks.iter().enumerate() {
            facts.extend(
                blocks[..index].iter().map(|other| t.either(t.eq(block, other.0), are_disjoint(t, range, other.1))),
            );
        }
        facts
    }
}
