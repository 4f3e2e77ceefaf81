//! The verifier: it refuses what LLVM 22 refuses, and whatever breaks the invariants of phinery's own IR.
//!
//! It runs on every input, so it is built to be cheap. Functions are checked in parallel, each in one walk. Whatever is
//! interned (a constant, a call site, a list of attachments, a scope) is checked once, and remembered by its id. The
//! metadata graph is walked once at the end, from the nodes that the functions turned out to use.

mod aliases;
mod attachments;
mod attributes;
mod calls;
mod constants;
mod conventions;
mod debug_info;
mod fault;
mod function;
mod globals;
mod inline_asm;
mod instructions;
mod intrinsics;
mod metadata;
mod operations;
mod swifterror;
mod tbaa;
mod types;
mod unwinding;

use phinery_ir::{
    Attachments, AttrSet, Body, CallSite, Const, Context, GlobalId, Inst, Md, MdOperand, Module, NodeMap, Opcode, Type,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use fault::{Blame, Check};
pub use fault::{Fault, Place};
use function::Subject;

/// Checks a module. Of several faults, it reports the same one at any number of threads.
pub fn verify(module: &Module) -> Result<(), Box<Fault>> {
    let threads = rayon::current_num_threads();
    // Each share checks the interned things anew, so there are just enough of them to even out the threads' work.
    let share = module.globals().len().div_ceil(if threads == 1 { 1 } else { 4 * threads }).max(1);
    let check_share = |globals: &[GlobalId]| {
        let mut checker = Checker::new(module);
        let check = |&id| {
            module.while_busy("verifying", id, || checker.global(id, module.body(id).inspect(|body| body.prefetch())))
        };
        globals.iter().try_for_each(check).map(|()| checker.roots)
    };
    let shares: Vec<Check<_>> = module.globals().par_chunks(share).map(check_share).collect();
    let mut checker = Checker::new(module);
    for roots in shares {
        checker.roots.append(&mut roots?);
    }
    checker.module_as_a_whole()?;
    checker.metadata_graph(true)
}

/// Checks one function, whose body may be out of the module. It must be tidy.
pub fn verify_function(module: &Module, id: GlobalId, body: &Body) -> Result<(), Box<Fault>> {
    verify_with_personality(module, id, body, None)
}

/// The same for a function that is about to get a personality.
pub fn verify_with_personality(
    module: &Module,
    id: GlobalId,
    body: &Body,
    personality: Option<Const>,
) -> Result<(), Box<Fault>> {
    let mut checker = Checker { gains_personality: personality.is_some(), ..Checker::new(module) };
    checker.global(id, Some(body))?;
    checker.metadata_graph(false)
}

/// Checks a global that has no body.
pub fn verify_global(module: &Module, id: GlobalId) -> Result<(), Box<Fault>> {
    let mut checker = Checker::new(module);
    checker.global(id, None)?;
    checker.aliases_from(id, &mut FxHashMap::default())?;
    checker.metadata_graph(false)
}

pub fn verify_constant(module: &Module, constant: Const) -> Result<(), Box<Fault>> {
    Checker::new(module).mentioned_constant(constant)
}

pub fn verify_named_metadata(module: &Module) -> Result<(), Box<Fault>> {
    let mut checker = Checker::new(module);
    module.named_metadata.iter().try_for_each(|list| checker.named_metadata(list))?;
    checker.metadata_graph(true)
}

/// Checks the types in one instruction, which is in its block, of a body that need not be finished.
pub fn verify_types(module: &Module, id: GlobalId, body: &Body, inst: Inst) -> Result<(), Box<Fault>> {
    let subject = Subject::new(module, id, body)?;
    let mut checker = Checker { is_unfinished: true, gains_personality: true, ..Checker::new(module) };
    checker.operation(&subject, body.block_of(inst), inst, &body[inst], body.operands(inst))
}

/// May an `alloca` have each of these types?
pub fn may_be_on_stack(module: &Module, mut element_types: impl Iterator<Item = Type>) -> bool {
    let mut checker = Checker::new(module);
    element_types.all(|ty| checker.is_sized(ty) && !checker.traits(ty).contains(types::TypeTraits::BARRED_FROM_STACK))
}

/// What a metadata node has been checked as.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    ScopeList,
    /// In a `!tbaa` tag, as are the next two.
    ScalarType,
    BaseType,
    /// A base type in the format that has sizes.
    SizedType,
    Expression,
}

/// What one thread has found valid so far.
struct Checker<'m> {
    module: &'m Module,
    cx: &'m Context,
    gains_personality: bool,
    /// What follows an instruction is still to come, and so may be the function's own properties.
    is_unfinished: bool,
    /// With whether it was checked as an operand, or only as metadata mentions it.
    constants: FxHashSet<(Const, bool)>,
    /// With the bits of their place, and the type that they are on.
    attribute_sets: FxHashSet<(AttrSet, u8, Type)>,
    /// With the callee, if it is an intrinsic.
    call_sites: FxHashSet<(CallSite, Option<GlobalId>)>,
    /// With the opcode and the result type of an instruction that has them.
    attachments: FxHashSet<(Attachments, Opcode, Type)>,
    nodes: FxHashSet<(Md, Role)>,
    type_traits: FxHashMap<Type, types::TypeTraits>,
    intrinsics: FxHashMap<GlobalId, Option<&'static str>>,
    /// For a scope or a location, the subprogram of the function whose code it describes.
    subprograms: NodeMap<MdOperand>,
    /// The metadata in use, each with its first user.
    roots: Vec<(Md, Place)>,
    is_root: NodeMap<bool>,
    /// The last of `attachments` by a few bits of their index, for stores and for the rest. It spares most of the hashing.
    recent_attachments: [[(Attachments, Opcode, Type); 2]; 256],
    /// For each value of the function at hand, the last block in which it is known to be a valid operand, by its turn in the walk.
    available_until: Vec<u32>,
}

impl<'m> Checker<'m> {
    fn new(module: &'m Module) -> Self {
        Self {
            module,
            cx: &module.cx,
            gains_personality: false,
            is_unfinished: false,
            constants: FxHashSet::default(),
            attribute_sets: FxHashSet::default(),
            call_sites: FxHashSet::default(),
            attachments: FxHashSet::default(),
            nodes: FxHashSet::default(),
            type_traits: FxHashMap::default(),
            intrinsics: FxHashMap::default(),
            subprograms: NodeMap::default(),
            roots: Vec::new(),
            is_root: NodeMap::default(),
            recent_attachments: [[(Attachments::EMPTY, Opcode::Removed, Type::VOID); 2]; 256],
            available_until: Vec::new(),
        }
    }

    fn global(&mut self, id: GlobalId, body: Option<&Body>) -> Check {
        let checked = self.global_heading(id).and_then(|()| body.map_or(Ok(()), |body| self.body(id, body)));
        checked.at(Place::Global(id))
    }

    /// Notes that `user` needs `md` to be valid.
    #[inline]
    fn uses(&mut self, md: Md, user: Place) {
        if !md.is_node() || !std::mem::replace(self.is_root.entry(md), true) {
            self.roots.push((md, user));
        }
    }
}
