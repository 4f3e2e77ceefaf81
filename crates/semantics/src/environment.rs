//! The floating-point environment as C's library exposes it: which functions use it, and the numbers of `<fenv.h>`.

use phinery_ir::{Intrinsic, Rounding};

bitflags::bitflags! {
    /// What code may do to the environment, besides reading the rounding mode and raising exceptions.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct EnvironmentUse: u8 {
        const SETS_MODE = 1;
        const READS_FLAGS = 1 << 1;
        /// Or it changes which exceptions trap, or how subnormal numbers are treated.
        const CLEARS_FLAGS = 1 << 2;
    }
}

const MATHEMATICAL: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb \
    lrint lround modf nearbyint nextafter pow remainder remquo rint round roundeven scalbn sin sinh sqrt tan tanh tgamma \
    trunc";

impl EnvironmentUse {
    /// What the C library's function of this name does, if it is one of `<fenv.h>` or `<math.h>`.
    pub fn of_library_function(name: &[u8]) -> Option<Self> {
        let is_listed = |name: &[u8]| MATHEMATICAL.split(' ').any(|known| known.as_bytes() == name);
        Some(match name {
            b"fegetround" | b"feraiseexcept" | b"fesetexcept" | b"fegetexcept" | b"fegetmode" => Self::empty(),
            b"fesetround" => Self::SETS_MODE,
            b"fetestexcept" | b"fegetexceptflag" | b"fegetenv" => Self::READS_FLAGS,
            b"feclearexcept" | b"fesetexceptflag" => Self::CLEARS_FLAGS,
            b"feholdexcept" | b"feenableexcept" | b"fedisableexcept" => Self::READS_FLAGS | Self::CLEARS_FLAGS,
            b"fesetenv" | b"fesetmode" | b"feupdateenv" => Self::all(),
            [stem @ .., b'f' | b'l'] if is_listed(stem) => Self::empty(),
            _ => return is_listed(name).then_some(Self::empty()),
        })
    }

    /// What an intrinsic of this name does, unless that is left to its attributes.
    pub fn of_intrinsic(intrinsic: Intrinsic, name: &[u8]) -> Option<Self> {
        use Intrinsic::*;
        Some(match intrinsic {
            None => return Option::None,
            SetRounding => Self::SETS_MODE,
            // A handler or a debugger may look, and a debugger goes on afterwards.
            Trap | DebugTrap | UbsanTrap => Self::all(),
            Unknown if name.starts_with(phinery_ir::Constrained::PREFIX.as_bytes()) => Self::empty(),
            Unknown if name.starts_with(b"llvm.get.fpmode") => Self::empty(),
            Unknown if name.starts_with(b"llvm.get.fpenv") => Self::READS_FLAGS,
            Unknown => return Option::None,
            _ => Self::empty(),
        })
    }
}

/// The numbers that one target's `<fenv.h>` gives its macros.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Fenv {
    /// In the order of `Rounding::ALL`. No target here has a macro for ties away from zero.
    modes: [u32; 4],
    /// In the order of `EXCEPTIONS`.
    exceptions: [u32; 5],
}

impl Fenv {
    pub const X86: Self = Self { modes: [0xc00, 0, 0x800, 0x400], exceptions: [1, 4, 8, 16, 32] };
    const AARCH64: Self = Self { modes: [0xc0_0000, 0, 0x40_0000, 0x80_0000], exceptions: [1, 2, 4, 8, 16] };

    /// The numbers of a target on which `fesetround` is sure to accept them.
    pub fn of_triple(triple: &[u8]) -> Option<Self> {
        let mut parts = triple.split(|&byte| byte == b'-');
        let architecture = parts.next()?;
        let has = |word: &[u8]| parts.clone().any(|part| part.starts_with(word));
        let is_usual = has(b"linux") && !has(b"android") || has(b"macos") || has(b"darwin");
        match architecture {
            b"x86_64" | b"i686" | b"i386" if is_usual => Some(Self::X86),
            b"aarch64" | b"arm64" if is_usual => Some(Self::AARCH64),
            _ => None,
        }
    }

    /// The mode after `llvm.set.rounding(number)`, or if it is no intrinsic after `fesetround(number)`. A target
    /// need not have ties away from zero.
    pub fn mode_set_by(fenv: Option<Self>, intrinsic: Intrinsic, number: u128) -> Option<Rounding> {
        match intrinsic {
            Intrinsic::SetRounding => {
                let mode = *Rounding::ALL.get(usize::try_from(number).ok()?)?;
                (mode != Rounding::NearestAway).then_some(mode)
            }
            _ => fenv?.mode(number),
        }
    }

    pub fn mode(&self, number: u128) -> Option<Rounding> {
        self.modes.iter().position(|&each| u128::from(each) == number).map(|index| Rounding::ALL[index])
    }

    pub fn mode_number(&self, mode: Rounding) -> Option<u32> {
        self.modes.get(mode as usize).copied()
    }

    /// The set of exceptions whose macros are in `number`.
    pub fn exceptions(&self, number: u128) -> u8 {
        (0..).zip(self.exceptions).map(|(bit, mask)| u8::from(number & u128::from(mask) != 0) << bit).sum()
    }

    pub fn exceptions_number(&self, set: u8) -> u32 {
        (0..).zip(self.exceptions).map(|(bit, mask)| u32::from(set >> bit & 1) * mask).sum()
    }
}
