//! The intrinsics that have effects, or that ask about the machine.

use phinery_ir::Intrinsic;
use smallvec::smallvec;

use super::{Arguments, Native, Reply, fenv, maths, string};
use crate::interpreter::memory::Pointer;
use crate::interpreter::outcome::Stop;
use crate::interpreter::{FaultKind, Machine};

/// What runs an intrinsic, unless its meaning does or nothing can.
pub fn for_intrinsic(intrinsic: Intrinsic) -> Option<Native> {
    use Intrinsic::*;
    Some(match intrinsic {
        Memcpy | MemcpyInline => string::memcpy,
        Memmove => string::memmove,
        Memset | MemsetInline => string::memset,
        LifetimeStart => |machine, args| set_live(machine, args, true),
        LifetimeEnd => |machine, args| set_live(machine, args, false),
        Assume => |_, args| match args.slot(0)?.defined("`llvm.assume` of poison")? {
            0 => Err(Stop::undefined("an assumption does not hold")),
            _ => Ok(Reply::NOTHING),
        },
        Trap | DebugTrap | UbsanTrap => |_, _| Err(Stop::fault(FaultKind::Aborted, "the program has trapped")),
        InvariantStart | InvariantEnd | NoAliasScopeDecl | DoNothing | SideEffect | Prefetch | FakeUse | VaEnd => {
            |_, _| Ok(Reply::NOTHING)
        }
        IsConstant | FrameAddress | ReturnAddress => |_, _| Ok(Reply::Value(0)),
        ObjectSize => |_, args| Ok(Reply::int(if args.bits(1)? == 0 { -1 } else { 0 })),
        GetRounding => |machine, _| Ok(Reply::int(machine.library.environment.mode as u8)),
        SetRounding => fenv::set_rounding,
        ThreadLocalAddress => |_, args| Ok(Reply::Slots(smallvec![args.slot(0)?])),
        StackSave => |machine, _| Ok(Pointer::at(machine.stack_objects.len() as u64).into()),
        StackRestore => |machine, args| {
            let own = machine.frames.last().map_or(0, |frame| frame.first_object);
            machine.release_stack(own.max(args.unsigned(0)? as usize));
            Ok(Reply::NOTHING)
        },
        VaStart => |machine, args| machine.start_variadic(args.pointer(0)?).map(|()| Reply::NOTHING),
        VaCopy => |machine, args| {
            let to = args.pointer(0)?;
            let from = args.pointer(1)?;
            machine.memory.copy(to, from, machine.list_layout(from).size()).map(|()| Reply::NOTHING)
        },
        EhTypeIdFor => |machine, args| Ok(Reply::size(machine.type_id(args.pointer(0)?))),
        Pow | PowI | Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Sin | Cos | Tan | LdExp => {
            maths::find(intrinsic.name())?
        }
        FrExp => maths::split_exponent,
        _ => return Option::None,
    })
}

fn set_live(machine: &mut Machine, args: &Arguments, is_live: bool) -> Result<Reply, Stop> {
    if let Ok(pointer) = args.pointer(args.slots.len().saturating_sub(1)) {
        machine.memory.set_live(pointer, is_live);
    }
    Ok(Reply::NOTHING)
}
