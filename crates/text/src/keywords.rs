//! The keywords that stand for numbers and bits, for the reader and the printer alike.

use phinery_ir::{AllocKind, CaptureParts, Flags, FloatClasses, MemoryKind, ModRef, Sanitizers};

macro_rules! table {
    ($($name:literal $value:expr),* $(,)?) => { &[$(($name, $value)),*] };
}

pub const CALLING_CONVENTIONS: &[(&str, u16)] = table! {
    "fastcc" 8, "ccc" 0, "coldcc" 9, "ghccc" 10, "anyregcc" 13, "preserve_mostcc" 14, "preserve_allcc" 15, "swiftcc" 16,
    "cxx_fast_tlscc" 17, "tailcc" 18, "cfguard_checkcc" 19, "swifttailcc" 20, "preserve_nonecc" 21, "x86_stdcallcc" 64,
    "x86_fastcallcc" 65, "arm_apcscc" 66, "arm_aapcscc" 67, "arm_aapcs_vfpcc" 68, "msp430_intrcc" 69,
    "x86_thiscallcc" 70, "ptx_kernel" 71, "ptx_device" 72, "spir_func" 75, "spir_kernel" 76, "intel_ocl_bicc" 77,
    "x86_64_sysvcc" 78, "win64cc" 79, "x86_vectorcallcc" 80, "hhvmcc" 81, "hhvm_ccc" 82, "x86_intrcc" 83,
    "avr_intrcc" 84, "avr_signalcc" 85, "amdgpu_vs" 87, "amdgpu_gs" 88, "amdgpu_ps" 89, "amdgpu_cs" 90,
    "amdgpu_kernel" 91, "x86_regcallcc" 92, "amdgpu_hs" 93, "amdgpu_ls" 95, "amdgpu_es" 96, "aarch64_vector_pcs" 97,
    "aarch64_sve_vector_pcs" 98, "amdgpu_gfx" 100, "aarch64_sme_preservemost_from_x0" 102,
    "aarch64_sme_preservemost_from_x2" 103, "amdgpu_cs_chain" 104, "amdgpu_cs_chain_preserve" 105, "m68k_rtdcc" 106,
    "graalcc" 107, "riscv_vector_cc" 110, "aarch64_sme_preservemost_from_x1" 111, "amdgpu_gfx_whole_wave" 124,
    "cheriot_compartmentcallcc" 125, "cheriot_compartmentcalleecc" 126, "cheriot_librarycallcc" 127,
};

/// The numbers of `riscv_vls_cc(32)` to `riscv_vls_cc(65536)`, one for each power of two.
pub const RISCV_VLS_CONVENTIONS: std::ops::RangeInclusive<u16> = 112..=123;

/// In the order in which they are printed.
pub const FLAGS: &[(&str, Flags)] = table! {
    "fast" Flags::FAST, "reassoc" Flags::REASSOC, "nnan" Flags::NNAN, "ninf" Flags::NINF, "nsz" Flags::NSZ,
    "arcp" Flags::ARCP, "contract" Flags::CONTRACT, "afn" Flags::AFN, "nuw" Flags::NUW, "nsw" Flags::NSW,
    "exact" Flags::EXACT, "disjoint" Flags::DISJOINT, "nneg" Flags::NNEG, "samesign" Flags::SAMESIGN,
};

pub const GEP_FLAGS: &[(&str, Flags)] =
    table! { "inbounds" Flags::INBOUNDS.union(Flags::NSW), "nusw" Flags::NSW, "nuw" Flags::NUW };

/// Each group comes before its members.
pub const FLOAT_CLASSES: &[(&str, FloatClasses)] = table! {
    "all" FloatClasses::all(), "nan" FloatClasses::NAN, "snan" FloatClasses::SNAN, "qnan" FloatClasses::QNAN,
    "inf" FloatClasses::INF, "ninf" FloatClasses::NINF, "pinf" FloatClasses::PINF, "zero" FloatClasses::ZERO,
    "nzero" FloatClasses::NZERO, "pzero" FloatClasses::PZERO, "sub" FloatClasses::SUB, "nsub" FloatClasses::NSUB,
    "psub" FloatClasses::PSUB, "norm" FloatClasses::NORM, "nnorm" FloatClasses::NNORM, "pnorm" FloatClasses::PNORM,
};

pub const MOD_REFS: &[(&str, ModRef)] =
    table! { "none" ModRef::empty(), "read" ModRef::READ, "write" ModRef::WRITE, "readwrite" ModRef::all() };

pub const MEMORY_KINDS: &[(&str, MemoryKind)] = table! {
    "argmem" MemoryKind::Argument, "inaccessiblemem" MemoryKind::Inaccessible, "errnomem" MemoryKind::Errno,
    "target_mem0" MemoryKind::Target0, "target_mem1" MemoryKind::Target1,
};

/// Each comes before its weaker form.
pub const CAPTURE_PARTS: &[(&str, CaptureParts)] = table! {
    "address" CaptureParts::ADDRESS, "address_is_null" CaptureParts::ADDRESS_IS_NULL,
    "provenance" CaptureParts::PROVENANCE, "read_provenance" CaptureParts::READ_PROVENANCE,
};

pub const ALLOC_KINDS: &[(&str, AllocKind)] = table! {
    "alloc" AllocKind::ALLOC, "realloc" AllocKind::REALLOC, "free" AllocKind::FREE,
    "uninitialized" AllocKind::UNINITIALIZED, "zeroed" AllocKind::ZEROED, "aligned" AllocKind::ALIGNED,
};

pub const SANITIZERS: &[(&str, Sanitizers)] = table! {
    "no_sanitize_address" Sanitizers::NO_ADDRESS, "no_sanitize_hwaddress" Sanitizers::NO_HWADDRESS,
    "sanitize_memtag" Sanitizers::MEMTAG, "sanitize_address_dyninit" Sanitizers::ADDRESS_DYNINIT,
};

#[inline]
pub fn value_of<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|(name, _)| name.as_bytes() == word).map(|&(_, value)| value)
}

pub fn name_of<T: PartialEq>(table: &[(&'static str, T)], value: T) -> Option<&'static str> {
    table.iter().find(|(_, known)| *known == value).map(|&(name, _)| name)
}
