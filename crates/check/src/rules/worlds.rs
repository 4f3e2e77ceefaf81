//! The circumstances in which a rule about floating-point arithmetic may fire.
//!
//! Under `round.dynamic` the mode is one of the five, and no condition on rounding holds, so the five static modes
//! cover it. What keeps the exceptions exactly is also right under `maytrap` and `ignore`, so those need a proof of
//! their own only where `--snan=ignore` lets the rule fire more often.

use std::fmt;

use phinery_ir::{Constraint, ExceptionBehaviour, Flags, Rounding};
use phinery_rules::{Condition, Operation, Rule, TermKind};

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct World {
    /// That of the pattern's root, with a static mode. `None` for plain code.
    pub constraint: Option<Constraint>,
    /// What the root has besides the flags that the pattern names.
    pub flags: Flags,
}

impl World {
    pub fn mode(self) -> Rounding {
        self.constraint.and_then(|constraint| constraint.rounding).unwrap_or_default()
    }

    /// May an operation hand a signalling NaN back?
    pub fn ignores_signalling_nans(self) -> bool {
        self.constraint.is_none_or(|constraint| !constraint.is_strict())
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.flags.iter_names().try_for_each(|(name, _)| write!(f, ", {}", name.to_lowercase()))?;
        let Some(constraint) = self.constraint else { return Ok(()) };
        let signalling = if constraint.is_signalling { ", fcmps" } else { "" };
        write!(f, ", round.{}, fpexcept.{}{signalling}", self.mode().name(), constraint.exceptions.name())
    }
}

pub fn worlds(rule: &Rule) -> Vec<World> {
    let TermKind::Apply { operation: root, flags: named, .. } = rule.pattern.kind else { return Vec::new() };
    let has = |wanted: fn(&Condition) -> bool| rule.conditions.iter().any(wanted);
    // A condition on classes counts what the root's flags forbid as ruled out.
    let asks_classes = has(|condition| matches!(condition, Condition::Never(..) | Condition::Quiet(_)));
    let mut worlds = vec![World::default()];
    if rule.inherits_flags() || asks_classes {
        worlds.extend([Flags::NNAN, Flags::NINF, Flags::NSZ].map(|flags| World { constraint: None, flags }));
    }
    let mut variants = vec![(ExceptionBehaviour::Strict, false, Flags::NONE)];
    if matches!(root, Operation::FCmp(_)) {
        variants.push((ExceptionBehaviour::Strict, true, Flags::NONE));
    } else if asks_classes {
        variants.push((ExceptionBehaviour::Strict, false, Flags::NNAN | Flags::NINF));
    }
    if has(|condition| matches!(condition, Condition::Quiet(_))) {
        variants.push((ExceptionBehaviour::MayTrap, false, Flags::NONE));
    }
    for &mode in Rounding::ALL.iter().filter(|_| root.is_float_arithmetic()) {
        worlds.extend(variants.iter().map(|&(exceptions, is_signalling, flags)| World {
            constraint: Some(Constraint { rounding: Some(mode), exceptions, is_signalling }),
            flags,
        }));
    }
    let admits = |world: &World, condition: &Condition| match condition {
        Condition::Rounds(modes) => modes.contains(&world.mode()),
        Condition::Plain => world.constraint.is_none(),
        _ => true,
    };
    let is_new = |world: &World| world.flags.is_empty() || !named.contains(world.flags);
    worlds.retain(|world| is_new(world) && rule.conditions.iter().all(|condition| admits(world, condition)));
    worlds
}
