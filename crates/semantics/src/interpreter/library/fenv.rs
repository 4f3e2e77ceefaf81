//! The floating-point environment: constrained operations, and `<fenv.h>`. No exception ever traps.

use phinery_ir::{Constraint, ExceptionBehaviour, Intrinsic, Rounding, Type};
use smallvec::{SmallVec, smallvec};

use super::{Arguments, Native, Reply};
use crate::Fenv;
use crate::domain::{Concrete, Domain, Narrow};
use crate::interpreter::Machine;
use crate::interpreter::outcome::Stop;
use crate::interpreter::slots::{Slot, first_poison, lane_width};
use crate::meaning::{EXCEPTION_WIDTH, Lane, LaneOp, Lanes, intrinsic_row};

/// What `FE_DFL_ENV` points to.
const DEFAULT_ENVIRONMENT: u64 = u64::MAX;

#[derive(Clone, Copy, Default)]
pub struct Environment {
    pub mode: Rounding,
    /// The set of exceptions that have been raised.
    pub flags: u8,
}

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "fegetround" => |machine, _| {
            Ok(machine.fenv().mode_number(machine.library.environment.mode).map_or(Reply::int(-1), Reply::int))
        },
        "fesetround" => |machine, args| {
            let mode = machine.fenv().mode(args.bits(0)?);
            machine.library.environment.mode = mode.unwrap_or(machine.library.environment.mode);
            Ok(Reply::int(mode.is_none()))
        },
        "fetestexcept" => |machine, args| {
            let set = machine.library.environment.flags & machine.fenv().exceptions(args.bits(0)?);
            Ok(Reply::int(machine.fenv().exceptions_number(set)))
        },
        "feclearexcept" => |machine, args| machine.set_flags(args.bits(0)?, 0),
        "feraiseexcept" | "fesetexcept" => |machine, args| machine.set_flags(args.bits(0)?, !0),
        "fegetenv" | "fegetexceptflag" => |machine, args| machine.save_environment(args),
        "fesetexceptflag" => |machine, args| machine.set_flags(args.bits(1)?, machine.saved_environment(args)?.flags),
        "feholdexcept" => |machine, args| machine.save_environment(args).and_then(|_| machine.set_flags(!0, 0)),
        "fesetenv" => |machine, args| {
            machine.library.environment = machine.saved_environment(args)?;
            Ok(Reply::NOTHING)
        },
        "feupdateenv" => |machine, args| {
            let saved = machine.saved_environment(args)?;
            let now = &mut machine.library.environment;
            *now = Environment { flags: saved.flags | now.flags, ..saved };
            Ok(Reply::NOTHING)
        },
        "sqrt" | "sqrtf" | "sqrtl" => |machine, args| machine.round_as_set(Intrinsic::Sqrt, args),
        "fma" | "fmaf" | "fmal" => |machine, args| machine.round_as_set(Intrinsic::Fma, args),
        "rint" | "rintf" | "rintl" => |machine, args| machine.round_as_set(Intrinsic::Rint, args),
        "nearbyint" | "nearbyintf" | "nearbyintl" => |machine, args| machine.round_as_set(Intrinsic::NearbyInt, args),
        "lrint" | "lrintf" | "llrint" | "llrintf" => |machine, args| machine.round_as_set(Intrinsic::LRint, args),
        _ => return None,
    })
}

/// `llvm.set.rounding`.
pub fn set_rounding(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let mode = usize::try_from(args.bits(0)?).ok().and_then(|number| Rounding::ALL.get(number));
    machine.library.environment.mode = *mode.ok_or_else(|| Stop::unsupported("a target's own rounding mode"))?;
    Ok(Reply::NOTHING)
}

impl Machine<'_> {
    fn fenv(&self) -> Fenv {
        Fenv::of_triple(&self.module.triple).unwrap_or(Fenv::X86)
    }

    /// Gives the flags whose macros are in `number` the values that they have in `values`.
    fn set_flags(&mut self, number: u128, values: u8) -> Result<Reply, Stop> {
        let chosen = self.fenv().exceptions(number);
        let flags = &mut self.library.environment.flags;
        *flags = *flags & !chosen | values & chosen;
        Ok(Reply::NOTHING)
    }

    /// `fenv_t` and `fexcept_t` are opaque, so their first byte holds it all.
    fn save_environment(&mut self, args: &Arguments) -> Result<Reply, Stop> {
        let Environment { mode, flags } = self.library.environment;
        let byte = Slot::new(8, u128::from(flags | (mode as u8) << EXCEPTION_WIDTH));
        self.memory.store(args.pointer(0)?, &self.shape(Type::I8)?, 1, &[byte]).map(|()| Reply::NOTHING)
    }

    fn saved_environment(&self, args: &Arguments) -> Result<Environment, Stop> {
        if args.unsigned(0)? == DEFAULT_ENVIRONMENT {
            return Ok(Environment::default());
        }
        let reason = "a floating-point environment that was never saved";
        let byte = self.memory.load(args.pointer(0)?, &self.shape(Type::I8)?, 1)?[0].defined(reason)? as u8;
        let mode = Rounding::ALL.get(usize::from(byte >> EXCEPTION_WIDTH)).ok_or_else(|| Stop::undefined(reason))?;
        Ok(Environment { mode: *mode, flags: byte & ((1 << EXCEPTION_WIDTH) - 1) })
    }

    /// A function of `<math.h>` that IEEE 754 defines exactly.
    fn round_as_set(&mut self, intrinsic: Intrinsic, args: &Arguments) -> Result<Reply, Stop> {
        let d = Narrow::default();
        let ty = self.module.cx.signature(args.call.signature).result;
        let count = if intrinsic == Intrinsic::Fma { 3 } else { 1 };
        let is_result_right =
            if intrinsic == Intrinsic::LRint { ty.is_int() && lane_width(ty) <= 128 } else { ty == args.ty(0) };
        if !args.ty(0).is_float() || !is_result_right || (1..count).any(|index| args.ty(index) != ty) {
            return Err(Stop::unsupported("a mathematical function of a value of this type"));
        }
        let lanes: SmallVec<[_; 3]> = args.slots[..count].iter().map(|slot| [slot.lane()]).collect();
        let op = LaneOp::new(intrinsic_row(intrinsic, ty), args.ty(0));
        let operands: SmallVec<[&[Lane<Narrow>]; 3]> = lanes.iter().map(|lane| &lane[..]).collect();
        let result = self.constrained(&d, op, Constraint::dynamic(ExceptionBehaviour::Strict), &operands)?[0];
        let poison = first_poison(&args.slots).unwrap_or_default();
        Ok(Reply::Slots(smallvec![Slot { poison, ..Slot::new(d.width(result.bits), result.bits.unsigned()) }]))
    }

    /// Computes in the mode that is in force, and raises the exceptions whatever the constraint says of them.
    pub(in crate::interpreter) fn constrained<D: Concrete>(
        &mut self,
        d: &D,
        op: LaneOp,
        constraint: Constraint,
        operands: &[&[Lane<D>]],
    ) -> Result<Lanes<D>, Stop> {
        let Environment { mode, flags } = &mut self.library.environment;
        if let Some(promised) = constraint.rounding.filter(|promised| promised != mode) {
            let promised = promised.name();
            let mode = mode.name();
            return Err(Stop::undefined(format!("an operation promises `round.{promised}`, but the mode is `{mode}`")));
        }
        let op = LaneOp { constrained: Some(*mode), ..op };
        let lane = |index: usize| {
            let lanes: SmallVec<[_; 3]> = operands.iter().map(|operand| operand[index]).collect();
            *flags |= d.digit(op.raised(d, constraint.is_signalling, &lanes)?.usual, 0) as u8;
            op.apply(d, &lanes)
        };
        let lanes = (0..operands[0].len()).map(lane).collect::<Option<_>>();
        lanes.ok_or_else(|| Stop::unsupported("this constrained operation on operands of this type"))
    }
}
