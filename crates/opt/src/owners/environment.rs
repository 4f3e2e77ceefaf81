//! The floating-point environment as state: what each call may do to it, and what it is at each place.
//!
//! The mode and the flags each have a version, named for the last event that may have changed them: a call, or a join
//! of paths that disagree. That event dominates every place with its version. So if A dominates B and both have one
//! version, no path from A to B passes a change, or it would give a way to B that avoids A.

use phinery_analysis::Program;
use phinery_analysis::graph::Order;
use phinery_ir::{
    Attr, AttrList, Block, Body, Constrained, Context, EntityRef, ExceptionBehaviour, GlobalId, Inst, Intrinsic,
    MemoryEffects, MemoryKind, ModRef, Module, Opcode, Rounding,
};
use phinery_semantics::domain::Format;
use phinery_semantics::{EnvironmentUse, Fenv};

use super::library;

/// After so many rounds, every loop's header counts as a change.
const MAX_ROUNDS: u32 = 6;

/// What holds for a whole module while one stage of the pipeline runs.
pub struct Survey {
    /// A constrained operation that is not strict may hand a signalling NaN back.
    pub ignores_signalling_nans: bool,
    fenv: Option<Fenv>,
    /// For each defined function, what it and its callees may do. Only strict code asks.
    uses: Vec<EnvironmentUse>,
}

impl Survey {
    pub const NONE: &Self = &Self { ignores_signalling_nans: false, fenv: None, uses: Vec::new() };

    pub fn new(module: &Module, ignores_signalling_nans: bool) -> Self {
        Self { ignores_signalling_nans, fenv: Fenv::of_triple(&module.triple), uses: Vec::new() }
    }

    /// Passes only take effects away, so what is found here holds until functions are added or replaced.
    pub fn infer_uses(&mut self, module: &Module) {
        let program = Program::new(module);
        self.uses = vec![EnvironmentUse::empty(); module.global_bound()];
        let mut callers = vec![Vec::new(); module.global_bound()];
        let mut pending = Vec::new();
        for (id, body) in module.bodies() {
            for inst in body.all_insts() {
                let uses = self.use_of(program, program.function_attrs(id), body, inst);
                self.uses[id.index()] |= uses;
                if let Some(callee) = body.op(inst).is_call().then(|| known_body(program, body, inst)).flatten() {
                    callers[callee.index()].push(id);
                }
            }
            pending.push(id);
        }
        while let Some(callee) = pending.pop() {
            let uses = self.uses[callee.index()];
            for &caller in &callers[callee.index()] {
                if !self.uses[caller.index()].contains(uses) {
                    self.uses[caller.index()] |= uses;
                    pending.push(caller);
                }
            }
        }
    }

    /// What an instruction of a function with these attributes may do.
    pub fn use_of(&self, program: Program<'_>, caller: AttrList, body: &Body, inst: Inst) -> EnvironmentUse {
        let module = program.module;
        match body.op(inst) {
            op if op.is_call() => {}
            // These run a personality's code.
            Opcode::CatchPad | Opcode::CatchRet | Opcode::CleanupPad | Opcode::CleanupRet => {
                return EnvironmentUse::all();
            }
            _ => return EnvironmentUse::empty(),
        }
        let call = program.call(body, inst);
        // This includes inline assembly, whose attributes do not speak of the environment.
        let Some(callee) = call.callee else { return EnvironmentUse::all() };
        let name = module.name(callee);
        if let Some(uses) = EnvironmentUse::of_intrinsic(call.intrinsic, name) {
            return uses;
        } else if let Some(&uses) = known_body(program, body, inst).and_then(|callee| self.uses.get(callee.index())) {
            return uses;
        }
        let is_library = module.global(callee).is_declaration()
            && !call.has(Attr::NoBuiltin)
            && !library::is_disabled_in(module, caller, callee);
        let documented = || {
            EnvironmentUse::of_library_function(name)
                .or(library::recognize(module, callee).map(|_| EnvironmentUse::empty()))
        };
        // The environment counts as memory that the module cannot reach.
        is_library.then(documented).flatten().unwrap_or(match call.memory() {
            MemoryEffects::NONE => EnvironmentUse::empty(),
            _ if call.intrinsic != Intrinsic::None => EnvironmentUse::all(),
            memory if memory.get(MemoryKind::Inaccessible).contains(ModRef::WRITE) => EnvironmentUse::all(),
            memory if memory.get(MemoryKind::Inaccessible).is_empty() => EnvironmentUse::empty(),
            _ => EnvironmentUse::READS_FLAGS,
        })
    }

    /// The state that `inst` makes of `state`.
    pub fn after(&self, program: Program<'_>, caller: AttrList, body: &Body, inst: Inst, mut state: State) -> State {
        let uses = self.use_of(program, caller, body, inst);
        if uses.contains(EnvironmentUse::CLEARS_FLAGS) {
            state.flags = Event::Call(inst);
        }
        if uses.contains(EnvironmentUse::SETS_MODE) {
            // A function of the module's own that only sets the mode may do anything with its argument.
            let is_direct = uses == EnvironmentUse::SETS_MODE && known_body(program, body, inst).is_none();
            let number =
                body.operands(inst).get(1).filter(|_| is_direct).and_then(|&mode| body.as_int(body.resolve(mode)));
            let known = number.and_then(|number| Fenv::mode_set_by(self.fenv, body[inst].intrinsic(), number));
            state.mode = known.map_or(Mode::Since(Event::Call(inst)), Mode::Known);
        }
        state
    }
}

/// The function that a call is sure to run, if the module has its code.
fn known_body(program: Program<'_>, body: &Body, call: Inst) -> Option<GlobalId> {
    let module = program.module;
    program.call(body, call).callee.filter(|&id| !module.global(id).is_declaration() && !module.is_interposable(id))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Event {
    Start(Block),
    Call(Inst),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Known(Rounding),
    Since(Event),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub mode: Mode,
    /// Since when no flag has been cleared.
    pub flags: Event,
}

impl State {
    fn unknown(block: Block) -> Self {
        Self { mode: Mode::Since(Event::Start(block)), flags: Event::Start(block) }
    }

    /// The state at the start of `block`, where paths with these two meet.
    fn join(self, other: Self, block: Block) -> Self {
        let fresh = Self::unknown(block);
        Self {
            mode: if self.mode == other.mode { self.mode } else { fresh.mode },
            flags: if self.flags == other.flags { self.flags } else { fresh.flags },
        }
    }
}

/// What has been found to change along a back edge into a block.
#[derive(Clone, Copy, Default)]
struct Changes {
    mode: bool,
    flags: bool,
}

/// The state at the start of each block.
pub struct States(Vec<Option<State>>);

impl States {
    /// Hopes that no loop changes anything, and goes round again with the headers at which that was wrong.
    pub fn of(survey: &Survey, program: Program<'_>, attrs: AttrList, body: &Body) -> Self {
        let order = Order::new(body, body.entry());
        let mut starts: Vec<Option<State>> = vec![None; body.block_bound()];
        let mut changes = vec![Changes::default(); body.block_bound()];
        for round in 1.. {
            let mut ends: Vec<Option<State>> = vec![None; body.block_bound()];
            let joined = |ends: &[Option<State>], block: Block| {
                let incoming = body.preds(block).iter().filter_map(|edge| ends[edge.from.index()]);
                incoming.reduce(|a, b| a.join(b, block)).unwrap_or(State::unknown(block))
            };
            for &block in order.postorder.iter().rev() {
                let hoped = joined(&ends, block);
                let fresh = State::unknown(block);
                let gives_up = round > MAX_ROUNDS && order.is_header[block.index()];
                let is_unknown = gives_up || block == body.entry();
                let Changes { mode, flags } = changes[block.index()];
                let start = State {
                    mode: if mode || is_unknown { fresh.mode } else { hoped.mode },
                    flags: if flags || is_unknown { fresh.flags } else { hoped.flags },
                };
                let after = |state, &inst: &Inst| survey.after(program, attrs, body, inst, state);
                starts[block.index()] = Some(start);
                ends[block.index()] = Some(body.insts(block).iter().fold(start, after));
            }
            let mut is_settled = true;
            for &block in order.postorder.iter().filter(|block| order.is_header[block.index()]) {
                let Some(start) = starts[block.index()] else { continue };
                let actual = start.join(joined(&ends, block), block);
                changes[block.index()].mode |= actual.mode != start.mode;
                changes[block.index()].flags |= actual.flags != start.flags;
                is_settled &= actual == start;
            }
            if is_settled {
                break;
            }
        }
        Self(starts)
    }

    pub fn at_start(&self, block: Block) -> State {
        self.0.get(block.index()).copied().flatten().unwrap_or(State::unknown(block))
    }
}

#[inline]
pub fn is_strict(cx: &Context, attrs: AttrList) -> bool {
    cx.attributes.function(attrs).has(Attr::StrictFp)
}

/// Does it convert an integer whose every value the float holds? That needs no mode, and raises nothing.
pub fn is_exact_conversion(cx: &Context, body: &Body, operation: &Constrained) -> bool {
    let row = &operation.row;
    let from = cx.lane_type(body.ty(row.first())).int_width();
    let to = Format::of(cx.lane_type(row.ty));
    matches!(row.op, Opcode::SiToFp | Opcode::UiToFp)
        && from.zip(to).is_some_and(|(bits, to)| bits <= to.fraction_width() + 1)
}

/// May an invariant operation leave a loop that uses the environment so? `is_sure` says that the first iteration
/// reaches it. Its exceptions then come earlier and only once, which only a look at the flags could tell.
pub fn may_hoist(cx: &Context, body: &Body, operation: &Constrained, uses: EnvironmentUse, is_sure: bool) -> bool {
    let only_sets_unused_mode = uses == EnvironmentUse::SETS_MODE && !operation.names_mode();
    let uses = if only_sets_unused_mode { EnvironmentUse::empty() } else { uses };
    match operation.constraint.exceptions {
        _ if operation.constraint.rounding.is_none() && is_exact_conversion(cx, body, operation) => true,
        ExceptionBehaviour::Ignore => !uses.contains(EnvironmentUse::SETS_MODE),
        ExceptionBehaviour::MayTrap | ExceptionBehaviour::Strict => is_sure && uses.is_empty(),
    }
}
