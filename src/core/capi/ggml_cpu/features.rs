//! Which of the CPU's extensions the kernels use.

use crate::core::capi::prelude::*;
use crate::core::cpu::features::has;

exports! {
    fn each() -> c_int;

    /// 1 if the kernels use SSE3.
    ggml_cpu_has_sse3 { has(c"SSE3").into() }
    /// 1 if the kernels use SSSE3.
    ggml_cpu_has_ssse3 { has(c"SSSE3").into() }
    /// 1 if the kernels use AVX.
    ggml_cpu_has_avx { has(c"AVX").into() }
    /// 1 if the kernels use AVX-VNNI.
    ggml_cpu_has_avx_vnni { has(c"AVX_VNNI").into() }
    /// 1 if the kernels use AVX2.
    ggml_cpu_has_avx2 { has(c"AVX2").into() }
    /// Always 0: rggml does not use BMI2.
    ggml_cpu_has_bmi2 { 0 }
    /// 1 if the kernels use F16C.
    ggml_cpu_has_f16c { has(c"F16C").into() }
    /// 1 if the kernels use x86's fused multiply-add.
    ggml_cpu_has_fma { has(c"FMA").into() }
    /// 1 if the kernels use AVX-512.
    ggml_cpu_has_avx512 { has(c"AVX512").into() }
    /// Always 0: rggml does not use AVX-512 VBMI.
    ggml_cpu_has_avx512_vbmi { 0 }
    /// 1 if the kernels use AVX-512 VNNI.
    ggml_cpu_has_avx512_vnni { has(c"AVX512_VNNI").into() }
    /// Always 0: rggml does not use AVX-512 BF16.
    ggml_cpu_has_avx512_bf16 { 0 }
    /// 1 if the kernels use NEON.
    ggml_cpu_has_neon { has(c"NEON").into() }
    /// 1 if the kernels use ARM's fused multiply-add.
    ggml_cpu_has_arm_fma { has(c"ARM_FMA").into() }
    /// Always 0: rggml does not use ARM's half-precision vector arithmetic.
    ggml_cpu_has_fp16_va { 0 }
    /// 1 if the kernels use ARM's 8-bit dot products.
    ggml_cpu_has_dotprod { has(c"DOTPROD").into() }
    /// 1 if the kernels use ARM's 8-bit matrix products.
    ggml_cpu_has_matmul_int8 { has(c"MATMUL_INT8").into() }
    /// Always 0: rggml does not use AMX.
    ggml_cpu_has_amx_int8 { 0 }
    /// Always 0: rggml does not use SVE.
    ggml_cpu_has_sve { 0 }
    /// Always 0: rggml does not use SVE.
    ggml_cpu_get_sve_cnt { 0 }
    /// 1 if the kernels use SME.
    ggml_cpu_has_sme { has(c"SME").into() }
    /// 1 if the kernels use SME2.
    ggml_cpu_has_sme2 { has(c"SME2").into() }
    /// Always 0: rggml does not use RISC-V's vectors.
    ggml_cpu_has_riscv_v { 0 }
    /// Always 0: rggml does not use RISC-V's vectors.
    ggml_cpu_get_rvv_vlen { 0 }
    /// Always 0: rggml does not use POWER's VSX.
    ggml_cpu_has_vsx { 0 }
    /// Always 0: rggml does not use s390x's NNPA.
    ggml_cpu_has_nnpa { 0 }
    /// Always 0: rggml does not use s390x's VXE.
    ggml_cpu_has_vxe { 0 }
    /// Always 0: rggml does not use WebAssembly's SIMD.
    ggml_cpu_has_wasm_simd { 0 }
    /// Always 0: rggml does not use llamafile's kernels.
    ggml_cpu_has_llamafile { 0 }
}
