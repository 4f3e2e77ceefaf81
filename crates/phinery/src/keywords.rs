//! The choices that LLVM spells with a keyword. Its language reference gives each one's meaning.

use phinery_ir as ir;

macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident = $inner:ident { $($(#[$default:meta])? $variant:ident $word:literal)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$default])? #[doc = $word] $variant,)*
        }

        #[allow(dead_code, reason = "some are only given, and never read back")]
        impl $name {
            pub(crate) fn new(inner: ir::$inner) -> Self {
                match inner {
                    $(ir::$inner::$variant => Self::$variant,)*
                }
            }

            pub(crate) fn inner(self) -> ir::$inner {
                match self {
                    $(Self::$variant => ir::$inner::$variant,)*
                }
            }
        }
    )*};
}

keywords! {
    /// Who can see a global, and what the linker does with several of one name.
    Linkage = Linkage {
        #[default] External "Every module sees it." AvailableExternally "`available_externally`" LinkOnce "`linkonce`"
        LinkOnceOdr "`linkonce_odr`" Weak "`weak`" WeakOdr "`weak_odr`" Appending "`appending`"
        Internal "Only this module sees it." Private "The same, and it has no symbol." ExternWeak "`extern_weak`"
        Common "`common`"
    }
    /// Whether a global can be seen from outside its program or shared library.
    Visibility = Visibility { #[default] Default "It can." Hidden "`hidden`" Protected "`protected`" }
    /// How a global passes between Windows's libraries.
    DllStorage = DllStorage { #[default] None "Not at all." Import "`dllimport`" Export "`dllexport`" }
    /// Whether a global's address matters, or only its content.
    UnnamedAddr = UnnamedAddr { #[default] None "It matters." Local "`local_unnamed_addr`" Global "`unnamed_addr`" }
    /// Whether each thread has its own copy of a variable, and how it finds that.
    ThreadLocal = ThreadLocal {
        #[default] None "All threads share it." GeneralDynamic "`thread_local`, which is right everywhere."
        LocalDynamic "`localdynamic`" InitialExec "`initialexec`" LocalExec "`localexec`"
    }
    /// How far from the code a variable may lie.
    CodeModel = CodeModel { Tiny "`tiny`" #[default] Small "`small`" Kernel "`kernel`" Medium "`medium`" Large "`large`" }
    /// How the linker chooses among comdats of one name.
    ComdatKind = ComdatKind {
        #[default] Any "`any`" ExactMatch "`exactmatch`" Largest "`largest`" NoDeduplicate "`nodeduplicate`"
        SameSize "`samesize`"
    }
    /// A format of floating-point numbers.
    FloatFormat = FloatFormat {
        Half "`half`" BFloat "`bfloat`" Single "`float`" #[default] Double "`double`" X87 "`x86_fp80`" Quad "`fp128`"
        PpcDoubleDouble "`ppc_fp128`"
    }
    /// How an access is ordered with those of other threads.
    Ordering = Ordering {
        #[default] NotAtomic "It is not atomic." Unordered "`unordered`" Monotonic "`monotonic`, which C calls relaxed."
        Acquire "`acquire`" Release "`release`" AcqRel "`acq_rel`" SeqCst "`seq_cst`"
    }
    /// What an `atomicrmw` does.
    AtomicOp = RmwOp {
        #[default] Xchg "`xchg`" Add "`add`" Sub "`sub`" And "`and`" Nand "`nand`" Or "`or`" Xor "`xor`" Max "`max`" Min "`min`"
        UMax "`umax`" UMin "`umin`" FAdd "`fadd`" FSub "`fsub`" FMax "`fmax`" FMin "`fmin`" UIncWrap "`uinc_wrap`"
        UDecWrap "`udec_wrap`" USubCond "`usub_cond`" USubSat "`usub_sat`" FMaximum "`fmaximum`" FMinimum "`fminimum`"
    }
    /// Whether a call may, or must, reuse its caller's frame.
    Tail = TailKind { #[default] None "Nothing is said." Tail "`tail`" MustTail "`musttail`" NoTail "`notail`" }
    /// An IEEE 754 rounding direction.
    Rounding = Rounding {
        TowardZero "`round.towardzero`" #[default] NearestEven "`round.tonearest`" Upward "`round.upward`"
        Downward "`round.downward`" NearestAway "`round.tonearestaway`"
    }
    /// What becomes of a constrained operation's floating-point exceptions.
    Exceptions = ExceptionBehaviour {
        Ignore "They may be lost or added." MayTrap "They may be lost." #[default] Strict "They are just as written."
    }
    /// What a [`DebugRecord`](crate::DebugRecord) says.
    RecordKind = DebugKind {
        #[default] Value "`#dbg_value`" Declare "`#dbg_declare`" DeclareValue "`#dbg_declare_value`" Assign "`#dbg_assign`"
        Label "`#dbg_label`"
    }
}

/// What a variable asks of a sanitizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sanitizer {
    /// `no_sanitize_address`
    NoAddress,
    /// `no_sanitize_hwaddress`
    NoHwAddress,
    /// `sanitize_memtag`
    Memtag,
    /// `sanitize_address_dyninit`
    AddressDynInit,
}

impl Sanitizer {
    pub(crate) fn all_of(set: ir::Sanitizers) -> Vec<Self> {
        let all = [Self::NoAddress, Self::NoHwAddress, Self::Memtag, Self::AddressDynInit];
        all.into_iter().filter(|each| set.contains(each.inner())).collect()
    }

    pub(crate) fn inner(self) -> ir::Sanitizers {
        match self {
            Self::NoAddress => ir::Sanitizers::NO_ADDRESS,
            Self::NoHwAddress => ir::Sanitizers::NO_HWADDRESS,
            Self::Memtag => ir::Sanitizers::MEMTAG,
            Self::AddressDynInit => ir::Sanitizers::ADDRESS_DYNINIT,
        }
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention(pub u16);

impl Convention {
    /// The target's convention for C.
    pub const C: Self = Self(ir::CallingConvention::C.0);
    /// `fastcc`
    pub const FAST: Self = Self(ir::CallingConvention::FAST.0);
    /// `coldcc`
    pub const COLD: Self = Self(ir::CallingConvention::COLD.0);
    /// `preserve_mostcc`
    pub const PRESERVE_MOST: Self = Self(ir::CallingConvention::PRESERVE_MOST.0);
    /// `preserve_allcc`
    pub const PRESERVE_ALL: Self = Self(ir::CallingConvention::PRESERVE_ALL.0);
    /// `tailcc`
    pub const TAIL: Self = Self(ir::CallingConvention::TAIL.0);
    /// `preserve_nonecc`
    pub const PRESERVE_NONE: Self = Self(ir::CallingConvention::PRESERVE_NONE.0);

    pub(crate) fn inner(self) -> crate::Result<ir::CallingConvention> {
        const MAX: u16 = 1023;
        if self.0 > MAX {
            return Err(crate::Error::invalid(format!("there is no calling convention {}", self.0)));
        }
        Ok(ir::CallingConvention(self.0))
    }
}

/// Promises whose breach makes poison, and permissions to change a float. They combine with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(ir::Flags);

macro_rules! flags {
    ($($flag:ident $doc:literal)*) => {
        impl Flags {
            $(#[doc = $doc] pub const $flag: Self = Self(ir::Flags::$flag);)*
        }
    };
}

flags! {
    NONE "No flag." NUW "`nuw`" NSW "`nsw`, or on a `getelementptr` `nusw`" EXACT "`exact`" DISJOINT "`disjoint`" NNEG "`nneg`"
    SAMESIGN "`samesign`" REASSOC "`reassoc`" NNAN "`nnan`" NINF "`ninf`" NSZ "`nsz`" ARCP "`arcp`" CONTRACT "`contract`"
    AFN "`afn`" FAST "All the flags for floats."
}

impl Flags {
    /// `inbounds`
    pub const INBOUNDS: Self = Self(ir::Flags::INBOUNDS.union(ir::Flags::NSW));

    /// Has it all of `other`?
    pub fn contains(self, other: Self) -> bool {
        self.0.contains(other.0)
    }

    pub(crate) fn new(inner: ir::Flags) -> Self {
        Self(inner - ir::Flags::VARIABLE)
    }

    pub(crate) fn for_opcode(self, op: ir::Opcode) -> crate::Result<ir::Flags> {
        if !op.allowed_flags().contains(self.0) {
            return Err(crate::Error::invalid(format!("`{}` cannot have these flags", op.name())));
        }
        Ok(self.0)
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
