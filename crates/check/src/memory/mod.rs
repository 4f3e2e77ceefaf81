//! The model of memory.
//!
//! Memory is a set of blocks, each with a base address and a size. A pointer is an address, the id of
//! the block that it is based on, and tags that say which parameter it came through. Blocks from
//! outside are described by uninterpreted functions of the id, which source and target share. A
//! function's own blocks get constant ids and an address of its choice.

mod contents;
mod outside;
mod reader;

use std::cell::{Cell, RefCell};

use phinery_ir::{ConstKind, Module, Type};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, World};

pub use contents::{Change, Chunk, Moment, Reach, is_aligned};
pub use outside::Outside;

use crate::smt::{Kind, Sort, Term, Terms};

pub const BLOCK_WIDTH: u32 = 16;
const TAG_WIDTH: u32 = 8;
pub const PROVENANCE_WIDTH: u32 = TAG_WIDTH + BLOCK_WIDTH;
/// The bits that name any block from outside.
pub const OUTSIDE_BLOCK_WIDTH: u32 = BLOCK_WIDTH - 2;
/// The bits that name any block but a private one.
pub const VISIBLE_BLOCK_WIDTH: u32 = BLOCK_WIDTH - 1;
/// Ids below this are blocks from outside. Block 0 is the null pointer's.
const FIRST_SHARED: u128 = 1 << OUTSIDE_BLOCK_WIDTH;
/// Ids from here on are stack slots whose address never leaves the function.
const FIRST_PRIVATE: u128 = 1 << VISIBLE_BLOCK_WIDTH;

/// What is known of a pointer from the parameter that it came through.
#[derive(Clone, Copy)]
pub enum Tag {
    Argument,
    NoRead,
    NoWrite,
    NoAlias,
    /// The parameter has attributes that also bind whoever else gets the pointer.
    Restricted,
    /// And the source's parameter lacks some of those.
    NewlyRestricted,
}

/// A pointer without its tags.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    pub block: Term,
    pub address: Term,
}

impl Location {
    pub fn of(t: &Terms, pointer: Term) -> Self {
        Location {
            block: t.extract(pointer, ADDRESS_WIDTH, BLOCK_WIDTH),
            address: t.extract(pointer, 0, ADDRESS_WIDTH),
        }
    }

    pub fn pointer(self, t: &Terms, tags: impl IntoIterator<Item = Tag>) -> Term {
        let tags = t.constant(TAG_WIDTH, tags.into_iter().fold(0, |all, tag| all | 1 << tag as u8));
        t.concat(t.concat(tags, self.block), self.address)
    }

    pub fn plus(self, t: &Terms, bytes: u64) -> Self {
        Location { address: t.add(self.address, t.constant(ADDRESS_WIDTH, bytes.into())), ..self }
    }
}

pub fn has_tag(t: &Terms, pointer: Term, tag: Tag) -> Term {
    t.bit(pointer, ADDRESS_WIDTH + BLOCK_WIDTH + tag as u32)
}

/// Was the block made by the function itself?
pub fn is_local(t: &Terms, block: Term) -> Term {
    t.not(t.is_zero(t.extract(block, OUTSIDE_BLOCK_WIDTH, BLOCK_WIDTH - OUTSIDE_BLOCK_WIDTH)))
}

/// A limit of the model, and the condition under which an execution meets it.
#[derive(Clone)]
pub struct Caveat {
    pub condition: Term,
    /// Words that follow "unknown".
    pub reason: String,
    /// Whether the model may miss behaviours there. If not, it only allows too many or too few of
    /// the source's, which spoils a counterexample and no proof.
    pub spoils_proof: bool,
}

/// A block that the function makes.
#[derive(Clone)]
pub struct Local {
    pub block: Term,
    pub base: Term,
    /// The variable bits of `base`, above those that the alignment makes zero.
    pub choice: Term,
    pub size: Term,
    pub is_heap: bool,
    pub is_private: bool,
    /// Whether code outside can reach it by now.
    pub escaped: Term,
}

/// One function's view of memory.
pub struct Memory<'a> {
    t: &'a Terms,
    outside: &'a Outside<'a>,
    module: &'a Module,
    /// The condition under which the current instruction runs.
    pub guard: Cell<Term>,
    pub locals: RefCell<Vec<Local>>,
    log: RefCell<Vec<(Term, Change)>>,
    pub caveats: RefCell<Vec<Caveat>>,
    /// Whether a pointer tagged `Restricted` has been handed to code outside.
    pub lends_restricted: Cell<Term>,
    /// Whether a vector of lanes smaller than bytes has been stored.
    has_packed_lanes: Cell<bool>,
}

impl<'a> Memory<'a> {
    pub fn new(outside: &'a Outside<'a>, module: &'a Module) -> Self {
        Memory {
            t: outside.t,
            outside,
            module,
            guard: Cell::new(Term::TRUE),
            locals: RefCell::default(),
            log: RefCell::default(),
            caveats: RefCell::default(),
            lends_restricted: Cell::new(Term::FALSE),
            has_packed_lanes: Cell::new(false),
        }
    }

    fn caveat(&self, condition: Term, reason: String, spoils_proof: bool) {
        let condition = self.t.both(self.guard.get(), condition);
        if condition != Term::FALSE {
            self.caveats.borrow_mut().push(Caveat { condition, reason, spoils_proof });
        }
    }

    /// No counterexample may get here with `condition` true, since LLVM knows more than the model.
    pub fn doubt(&self, condition: Term, what: &str) {
        self.caveat(condition, format!("because the answer may depend on {what}"), false);
    }

    /// Nothing is known of an execution that gets here with `condition` true.
    pub fn unmodelled(&self, condition: Term, reason: String) {
        self.caveat(condition, reason, true);
    }

    /// A new block. One that has a `name` may leave the function, and is taken to be the other
    /// function's block of that name.
    pub fn allocate(&self, name: Option<&[u8]>, size: Term, align_log2: u32, is_heap: bool) -> Location {
        let t = self.t;
        let mut locals = self.locals.borrow_mut();
        let is_taken = |id| locals.iter().any(|local| t.value(local.block) == Some(id));
        let id = match name {
            Some(name) => {
                (0..).map(|nth| FIRST_SHARED + self.outside.local_number(name, nth)).find(|&id| !is_taken(id))
            }
            None => (FIRST_PRIVATE..).find(|&id| !is_taken(id)),
        };
        let block = t.constant(BLOCK_WIDTH, id.expect("the ids are endless"));
        let align_log2 = align_log2.min(self.outside.address_width - 2);
        let choice = t.input(Sort::Bits(self.outside.address_width - align_log2));
        let base = outside::aligned(t, choice, align_log2);
        locals.push(Local { block, base, choice, size, is_heap, is_private: name.is_none(), escaped: Term::FALSE });
        Location { block, address: base }
    }

    /// A property of a block: `own` if the function made it, and `foreign` otherwise.
    fn lookup(&self, block: Term, own: impl Fn(&Local) -> Term, foreign: impl FnOnce() -> Term) -> Term {
        let t = self.t;
        let locals = self.locals.borrow();
        if let Some(local) = locals.iter().find(|local| local.block == block) {
            return own(local);
        }
        locals.iter().fold(foreign(), |otherwise, local| t.select(t.eq(block, local.block), own(local), otherwise))
    }

    pub fn base(&self, block: Term) -> Term {
        self.lookup(block, |local| local.base, || self.outside.bounds(block).0)
    }

    fn size(&self, block: Term) -> Term {
        self.lookup(block, |local| local.size, || self.outside.bounds(block).1)
    }

    pub fn is_heap(&self, block: Term) -> Term {
        self.lookup(block, |local| self.t.truth(local.is_heap), || self.outside.is_heap(block))
    }

    pub fn is_writable(&self, block: Term) -> Term {
        self.lookup(block, |_| Term::TRUE, || self.outside.is_writable(block))
    }

    /// Do `size` bytes at `at` lie in its block?
    pub fn fits(&self, at: Location, size: Term) -> Term {
        let t = self.t;
        let room = self.size(at.block);
        t.both(t.ule(size, room), t.ule(t.sub(at.address, self.base(at.block)), t.sub(room, size)))
    }

    /// If `condition` holds, code outside gets `pointer` for a while.
    pub fn lend(&self, pointer: Term, condition: Term) {
        let t = self.t;
        let is_restricted = self.t.both(condition, has_tag(self.t, pointer, Tag::Restricted));
        self.lends_restricted.set(t.either(self.lends_restricted.get(), t.both(self.guard.get(), is_restricted)));
        self.doubt(is_restricted, "a parameter's attributes, once it is passed on");
        let reason = "because the target passes on a parameter to which it adds attributes";
        self.unmodelled(t.both(condition, has_tag(t, pointer, Tag::NewlyRestricted)), reason.into());
    }

    /// From now on, if `condition` holds, code outside can reach the block of `pointer`.
    pub fn escape(&self, pointer: Term, condition: Term) {
        let t = self.t;
        let block = Location::of(self.t, pointer).block;
        self.lend(pointer, condition);
        for local in self.locals.borrow_mut().iter_mut().filter(|local| !local.is_private) {
            local.escaped = t.either(local.escaped, t.all([self.guard.get(), condition, t.eq(block, local.block)]));
        }
    }

    /// The function's blocks that code outside can reach, each with the condition.
    pub fn escaped(&self) -> Vec<(Term, Term)> {
        let locals = self.locals.borrow();
        locals.iter().filter(|local| local.escaped != Term::FALSE).map(|local| (local.block, local.escaped)).collect()
    }

    /// Any block that code outside can name, given the `escaped` ones: a function of `key`.
    pub fn foreign_block(&self, name: &'static str, key: &[Term], escaped: &[(Term, Term)]) -> Term {
        let t = self.t;
        let bits = t.apply(name, key, Sort::Bits(VISIBLE_BLOCK_WIDTH));
        let any = t.extend(bits, BLOCK_WIDTH, false);
        let outer = t.extend(t.extract(bits, 0, OUTSIDE_BLOCK_WIDTH), BLOCK_WIDTH, false);
        t.select(t.any(escaped.iter().map(|&(block, escaped)| t.both(escaped, t.eq(any, block)))), any, outer)
    }

    /// What the choice of addresses must satisfy.
    pub fn placement(&self, local: &Local) -> Term {
        let t = self.t;
        let valid = self.outside.is_valid_range(local.base, local.size);
        if !self.outside.addresses_matter() {
            return valid;
        }
        let locals = self.locals.borrow();
        let own = locals.iter().filter(|other| other.block != local.block).map(|other| (other.base, other.size));
        let others = own.chain(self.outside.ranges());
        t.both(valid, t.all(others.map(|other| outside::are_disjoint(t, (local.base, local.size), other))))
    }

    /// The block that `inttoptr` finds at an address.
    fn block_at(&self, address: Term) -> Term {
        let t = self.t;
        let foreign =
            t.select(t.is_zero(address), t.constant(BLOCK_WIDTH, 0), self.foreign_block("owner", &[address], &[]));
        self.locals.borrow().iter().filter(|local| !local.is_private).fold(foreign, |otherwise, local| {
            t.select(t.ult(t.sub(address, local.base), local.size), local.block, otherwise)
        })
    }
}

impl World<Terms> for Memory<'_> {
    const POINTER_WIDTH: u32 = PROVENANCE_WIDTH + ADDRESS_WIDTH;

    fn is_in_bounds(&self, t: &Terms, pointer: Term, address: Term) -> Term {
        let block = Location::of(t, pointer).block;
        t.ule(t.sub(address, self.base(block)), self.size(block))
    }

    fn pointer_to(&self, t: &Terms, address: Term) -> Term {
        self.doubt(t.not(t.is_zero(address)), "which object `inttoptr` finds");
        Location { block: self.block_at(address), address }.pointer(t, [])
    }

    fn expose(&self, _: &Terms, pointer: Term) {
        self.outside.observe_addresses();
        self.escape(pointer, Term::TRUE);
    }

    fn symbol(&self, t: &Terms, kind: &ConstKind) -> Option<Term> {
        let &ConstKind::Global(id) = kind else { return None };
        Some(self.outside.global(self.module, id)?.pointer(t, []))
    }

    /// An undefined pointer may have any address, and is based on nothing.
    fn undef(&self, t: &Terms, ty: Type, width: u32) -> Term {
        let free_width = if ty.is_pointer() { self.outside.address_width } else { width };
        let bits = t.choice(Kind::Undef, t.constant(free_width, 1), t.constant(free_width, 0));
        match ty.is_pointer() {
            true => Location { block: t.constant(BLOCK_WIDTH, 0), address: t.extend(bits, ADDRESS_WIDTH, false) }
                .pointer(t, []),
            false => bits,
        }
    }
}
