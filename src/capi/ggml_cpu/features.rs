//! Which of the CPU's extensions the kernels use.

use crate::capi::prelude::*;
use crate::cpu::features::has;

/// 1 if the kernels use SSE3.
#[export]
pub fn ggml_cpu_has_sse3() -> c_int {
    has(c"SSE3").into()
}

/// 1 if the kernels use SSSE3.
#[export]
pub fn ggml_cpu_has_ssse3() -> c_int {
    has(c"SSSE3").into()
}

/// 1 if the kernels use AVX.
#[export]
pub fn ggml_cpu_has_avx() -> c_int {
    has(c"AVX").into()
}

/// Always 0: rggml does not use AVX-VNNI.
#[export]
pub fn ggml_cpu_has_avx_vnni() -> c_int {
    0
}

/// 1 if the kernels use AVX2.
#[export]
pub fn ggml_cpu_has_avx2() -> c_int {
    has(c"AVX2").into()
}

/// Always 0: rggml does not use BMI2.
#[export]
pub fn ggml_cpu_has_bmi2() -> c_int {
    0
}

/// 1 if the kernels use F16C.
#[export]
pub fn ggml_cpu_has_f16c() -> c_int {
    has(c"F16C").into()
}

/// 1 if the kernels use x86's fused multiply-add.
#[export]
pub fn ggml_cpu_has_fma() -> c_int {
    has(c"FMA").into()
}

/// 1 if the kernels use AVX-512.
#[export]
pub fn ggml_cpu_has_avx512() -> c_int {
    has(c"AVX512").into()
}

/// Always 0: rggml does not use AVX-512 VBMI.
#[export]
pub fn ggml_cpu_has_avx512_vbmi() -> c_int {
    0
}

/// 1 if the kernels use AVX-512 VNNI.
#[export]
pub fn ggml_cpu_has_avx512_vnni() -> c_int {
    has(c"AVX512_VNNI").into()
}

/// Always 0: rggml does not use AVX-512 BF16.
#[export]
pub fn ggml_cpu_has_avx512_bf16() -> c_int {
    0
}

/// 1 if the kernels use 64-bit NEON.
#[export]
pub fn ggml_cpu_has_neon() -> c_int {
    has(c"NEON").into()
}

/// 1 if the kernels use ARM's fused multiply-add.
#[export]
pub fn ggml_cpu_has_arm_fma() -> c_int {
    has(c"ARM_FMA").into()
}

/// Always 0: rggml does not use ARM's half-precision vector arithmetic.
#[export]
pub fn ggml_cpu_has_fp16_va() -> c_int {
    0
}

/// 1 if the kernels use ARM's 8-bit dot products.
#[export]
pub fn ggml_cpu_has_dotprod() -> c_int {
    has(c"DOTPROD").into()
}

/// 1 if the kernels use ARM's 8-bit matrix products.
#[export]
pub fn ggml_cpu_has_matmul_int8() -> c_int {
    has(c"MATMUL_INT8").into()
}

/// Always 0: rggml does not use AMX.
#[export]
pub fn ggml_cpu_has_amx_int8() -> c_int {
    0
}

/// Always 0: rggml does not use SVE.
#[export]
pub fn ggml_cpu_has_sve() -> c_int {
    0
}

/// Always 0: rggml does not use SVE.
#[export]
pub fn ggml_cpu_get_sve_cnt() -> c_int {
    0
}

/// Always 0: rggml does not use SME.
#[export]
pub fn ggml_cpu_has_sme() -> c_int {
    0
}

/// Always 0: rggml does not use SME2.
#[export]
pub fn ggml_cpu_has_sme2() -> c_int {
    0
}

/// Always 0: rggml does not use RISC-V's vectors.
#[export]
pub fn ggml_cpu_has_riscv_v() -> c_int {
    0
}

/// Always 0: rggml does not use RISC-V's vectors.
#[export]
pub fn ggml_cpu_get_rvv_vlen() -> c_int {
    0
}

/// Always 0: rggml does not use POWER's VSX.
#[export]
pub fn ggml_cpu_has_vsx() -> c_int {
    0
}

/// Always 0: rggml does not use s390x's NNPA.
#[export]
pub fn ggml_cpu_has_nnpa() -> c_int {
    0
}

/// Always 0: rggml does not use s390x's VXE.
#[export]
pub fn ggml_cpu_has_vxe() -> c_int {
    0
}

/// Always 0: rggml does not use WebAssembly's SIMD.
#[export]
pub fn ggml_cpu_has_wasm_simd() -> c_int {
    0
}

/// Always 0: rggml does not use llamafile's kernels.
#[export]
pub fn ggml_cpu_has_llamafile() -> c_int {
    0
}
