//! The calling conventions that restrict a function or a call.

use phinery_ir::CallingConvention as Convention;

/// GPU kernels and shaders, which only the host can start.
pub const NOT_CALLABLE: [Convention; 11] = [
    Convention::SPIR_KERNEL,
    Convention::AMDGPU_VS,
    Convention::AMDGPU_GS,
    Convention::AMDGPU_PS,
    Convention::AMDGPU_CS,
    Convention::AMDGPU_KERNEL,
    Convention::AMDGPU_HS,
    Convention::AMDGPU_LS,
    Convention::AMDGPU_ES,
    Convention::AMDGPU_CS_CHAIN,
    Convention::AMDGPU_CS_CHAIN_PRESERVE,
];

pub const WITHOUT_RESULT: [Convention; 4] = [
    Convention::SPIR_KERNEL,
    Convention::AMDGPU_KERNEL,
    Convention::AMDGPU_CS_CHAIN,
    Convention::AMDGPU_CS_CHAIN_PRESERVE,
];

pub const NOT_VARIADIC: [Convention; 14] = [
    Convention::FAST,
    Convention::COLD,
    Convention::PTX_KERNEL,
    Convention::PTX_DEVICE,
    Convention::SPIR_KERNEL,
    Convention::INTEL_OCL_BI,
    Convention::AMDGPU_VS,
    Convention::AMDGPU_GS,
    Convention::AMDGPU_PS,
    Convention::AMDGPU_CS,
    Convention::AMDGPU_KERNEL,
    Convention::AMDGPU_HS,
    Convention::AMDGPU_CS_CHAIN,
    Convention::AMDGPU_CS_CHAIN_PRESERVE,
];

/// Under these, a guaranteed tail call need not have its caller's parameters.
pub const FOR_TAIL_CALLS: [Convention; 2] = [Convention::TAIL, Convention::SWIFT_TAIL];
