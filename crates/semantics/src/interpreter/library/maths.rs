//! `<math.h>`, for `double` and `float`. Results are those of the `libm` crate, so they are the same on
//! every host, and may differ from glibc's in the last bit. They round to nearest and raise no exception;
//! the functions that IEEE 754 defines exactly are in `fenv`.

use phinery_ir::Type;
use smallvec::smallvec;

use super::{Arguments, Native, Reply};
use crate::domain::{Domain, FloatOp, Format, Narrow, Rounding, Word};
use crate::interpreter::Machine;
use crate::interpreter::memory::INT;
use crate::interpreter::outcome::Stop;
use crate::interpreter::slots::{Slot, lane_width};

/// Each function of `libm` whose name and parameters are C's.
macro_rules! forwarded {
    ($name:expr; $($function:ident($($index:literal),*))*) => {
        match $name {
            $(stringify!($function) => Some((|_, args| reply(args, libm::$function($(real(args, $index)?),*))) as Native),)*
            _ => None,
        }
    };
}

/// A function on floats computes in `double`. Its argument's type tells which of the two it is.
pub fn find(name: &str) -> Option<Native> {
    find_for_double(name).or_else(|| find_for_double(name.strip_suffix('f')?))
}

fn find_for_double(name: &str) -> Option<Native> {
    Some(match name {
        "lround" | "llround" => |_, args| Ok(Reply::int(libm::round(real(args, 0)?) as i64)),
        "ldexp" | "scalbn" => |_, args| reply(args, libm::ldexp(real(args, 0)?, args.signed(1)? as i32)),
        "powi" => |_, args| reply(args, libm::pow(real(args, 0)?, args.signed(1)? as f64)),
        "frexp" => |machine, args| {
            let (fraction, exponent) = libm::frexp(real(args, 0)?);
            machine.memory.store_scalar(args.pointer(1)?, &INT, 1, Slot::new(32, exponent as u128))?;
            reply(args, fraction)
        },
        "modf" => |machine, args| {
            let (fraction, whole) = libm::modf(real(args, 0)?);
            let shape = machine.shape(args.ty(0))?;
            machine.memory.store(args.pointer(1)?, &shape, 1, &[from_double(args.ty(0), whole)?])?;
            reply(args, fraction)
        },
        _ => forwarded! {
            name;
            acos(0) acosh(0) asin(0) asinh(0) atan(0) atan2(0, 1) atanh(0) cbrt(0) ceil(0) copysign(0, 1) cos(0)
            cosh(0) erf(0) erfc(0) exp(0) exp10(0) exp2(0) expm1(0) fabs(0) fdim(0, 1) floor(0)
            fmax(0, 1) fmin(0, 1) fmod(0, 1) hypot(0, 1) lgamma(0) log(0) log10(0) log1p(0) log2(0) pow(0, 1)
            remainder(0, 1) round(0) sin(0) sinh(0) tan(0) tanh(0) tgamma(0) trunc(0)
        }?,
    })
}

/// `llvm.frexp`.
pub fn split_exponent(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let cx = &machine.module.cx;
    let exponent_type = cx.member_type(cx.signature(args.call.signature).result, 1).unwrap_or(Type::I32);
    let (fraction, exponent) = libm::frexp(real(args, 0)?);
    let poison = args.slot(0)?.poison;
    let slots = [from_double(args.ty(0), fraction)?, Slot::new(lane_width(exponent_type), exponent as u128)];
    Ok(Reply::Slots(slots.into_iter().map(|slot| Slot { poison, ..slot }).collect()))
}

/// A float argument. Its poison is passed on by `reply`.
fn real(args: &Arguments, index: usize) -> Result<f64, Stop> {
    match args.ty(index) {
        ty if lane_width(ty) <= 64 => to_double(ty, args.slot(index)?.bits),
        _ => Err(Stop::unsupported("a mathematical function of a vector or of a float wider than `double`")),
    }
}

fn reply(args: &Arguments, result: f64) -> Result<Reply, Stop> {
    let poison = crate::interpreter::slots::first_poison(&args.slots).unwrap_or_default();
    Ok(Reply::Slots(smallvec![Slot { poison, ..from_double(args.ty(0), result)? }]))
}

fn convert(from: Type, to: Type, bits: u128) -> Result<Slot, Stop> {
    let formats = Format::of(from).zip(Format::of(to));
    let (from, to) = formats.ok_or_else(|| Stop::unsupported("a mathematical function of a value of this type"))?;
    let d = Narrow::default();
    let number = Word::new(from.width(), bits);
    let nan = Word::new(to.width(), to.preferred_nan() | if d.is_negative(number) { to.sign_bit() } else { 0 });
    let converted = if from == to {
        number
    } else {
        d.float_op(FloatOp::FromFloat(from), to, Rounding::NearestEven, &[number], nan)
    };
    Ok(Slot::new(to.width(), converted.unsigned()))
}

pub fn to_double(ty: Type, bits: u128) -> Result<f64, Stop> {
    Ok(f64::from_bits(convert(ty, Type::DOUBLE, bits)?.bits as u64))
}

fn from_double(ty: Type, number: f64) -> Result<Slot, Stop> {
    convert(Type::DOUBLE, ty, number.to_bits().into())
}
