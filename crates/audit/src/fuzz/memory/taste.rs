//! What one program is made of.
//!
//! A pass fires only where nothing stands in its way, and a program with a little of everything always has something that
//! does. So each program leaves out many kinds of action, and has much of a few. This is swarm testing (Groce and others,
//! ISSTA 2012).

use fastrand::Rng;

#[derive(Clone, Copy)]
pub enum Action {
    ProperAccess,
    UnrunAccess,
    BorrowAsAnotherType,
    Copy,
    Atomic,
    OpaqueCall,
    FillLoop,
    Trap,
    AskForTooMuch,
    Alias,
    Sweep,
    OverwriteInPieces,
    LateEscape,
    StaticField,
    RingOfCalls,
    ChooseByNumber,
    Loop,
    Branch,
    Slot,
    Allocation,
    CallHelper,
}

/// With their usual weights.
const FLAT: [(Action, usize); 16] = [
    (Action::ProperAccess, 8),
    (Action::UnrunAccess, 6),
    (Action::BorrowAsAnotherType, 2),
    (Action::Copy, 2),
    (Action::Atomic, 1),
    (Action::OpaqueCall, 4),
    (Action::FillLoop, 1),
    (Action::Trap, 1),
    (Action::AskForTooMuch, 1),
    (Action::Alias, 1),
    (Action::Sweep, 1),
    (Action::OverwriteInPieces, 1),
    (Action::LateEscape, 1),
    (Action::StaticField, 2),
    (Action::RingOfCalls, 1),
    (Action::ChooseByNumber, 1),
];
/// These have other actions inside.
const NESTING: [(Action, usize); 5] =
    [(Action::Loop, 10), (Action::Branch, 2), (Action::Slot, 7), (Action::Allocation, 3), (Action::CallHelper, 6)];

pub struct Taste {
    /// Each action as often as its weight, the flat ones first.
    actions: Vec<Action>,
    flat_count: usize,
    /// Whether some accesses are volatile or atomic.
    pub has_ordered_accesses: bool,
    /// Out of eight, how many indices vary.
    pub varying_indices: u8,
}

impl Taste {
    pub fn any(rng: &mut Rng) -> Self {
        let mut sample = |usual: &[(Action, usize)]| -> Vec<Action> {
            let repeated = |&(action, weight): &(Action, usize)| vec![action; weight * [0, 0, 1, 1, 3][rng.usize(..5)]];
            usual.iter().flat_map(repeated).collect()
        };
        let mut actions = sample(&FLAT);
        actions.extend([Action::ProperAccess; 4]);
        let flat_count = actions.len();
        actions.extend(sample(&NESTING));
        Self { actions, flat_count, has_ordered_accesses: rng.bool(), varying_indices: rng.u8(..7) }
    }

    pub fn action(&self, rng: &mut Rng, may_nest: bool) -> Action {
        self.actions[rng.usize(..if may_nest { self.actions.len() } else { self.flat_count })]
    }
}
