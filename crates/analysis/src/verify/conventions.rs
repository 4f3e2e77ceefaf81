//! The calling conventions that restrict a function or a call, by LLVM's numbers.

use phinery_ir::CallingConvention as Convention;

const TAIL: Convention = Convention(18);
const SWIFT_TAIL: Convention = Convention(20);
const PTX_KERNEL: Convention = Convention(71);
const PTX_DEVICE: Convention = Convention(72);
const SPIR_KERNEL: Convention = Convention(76);
const INTEL_OCL_BI: Convention = Convention(77);
pub const X86_INTERRUPT: Convention = Convention(83);
const AMDGPU_VS: Convention = Convention(87);
const AMDGPU_GS: Convention = Convention(88);
const AMDGPU_PS: Convention = Convention(89);
const AMDGPU_CS: Convention = Convention(90);
const AMDGPU_KERNEL: Convention = Convention(91);
const AMDGPU_HS: Convention = Convention(93);
const AMDGPU_LS: Convention = Convention(95);
const AMDGPU_ES: Convention = Convention(96);
const AMDGPU_CS_CHAIN: Convention = Convention(104);
const AMDGPU_CS_CHAIN_PRESERVE: Convention = Convention(105);

/// GPU kernels and shaders, which only the host can start.
pub const NOT_CALLABLE: [Convention; 11] = [
    SPIR_KERNEL,
    AMDGPU_VS,
    AMDGPU_GS,
    AMDGPU_PS,
    AMDGPU_CS,
    AMDGPU_KERNEL,
    AMDGPU_HS,
    AMDGPU_LS,
    AMDGPU_ES,
    AMDGPU_CS_CHAIN,
    AMDGPU_CS_CHAIN_PRESERVE,
];

pub const WITHOUT_RESULT: [Convention; 4] = [SPIR_KERNEL, AMDGPU_KERNEL, AMDGPU_CS_CHAIN, AMDGPU_CS_CHAIN_PRESERVE];

pub const NOT_VARIADIC: [Convention; 14] = [
    Convention::FAST,
    Convention::COLD,
    PTX_KERNEL,
    PTX_DEVICE,
    SPIR_KERNEL,
    INTEL_OCL_BI,
    AMDGPU_VS,
    AMDGPU_GS,
    AMDGPU_PS,
    AMDGPU_CS,
    AMDGPU_KERNEL,
    AMDGPU_HS,
    AMDGPU_CS_CHAIN,
    AMDGPU_CS_CHAIN_PRESERVE,
];

/// Under these, a guaranteed tail call need not have its caller's parameters.
pub const FOR_TAIL_CALLS: [Convention; 2] = [TAIL, SWIFT_TAIL];
