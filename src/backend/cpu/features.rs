//! What the CPU is, what it can do, and which of our instruction sets runs on it.

use crate::abi::ggml_backend_feature;
use crate::report::log;
use rggml_cpu::Isa;
use std::ffi::{CStr, CString};
use std::sync::{LazyLock, OnceLock};
use std::{env, ptr};

/// The fastest that the CPU has, unless `RGGML_ISA` names another.
pub fn isa() -> Isa {
    static CHOSEN: OnceLock<Isa> = OnceLock::new();
    if let Some(&isa) = CHOSEN.get() {
        return isa;
    }
    let asked = env::var_os("RGGML_ISA").filter(|name| !name.is_empty());
    let found = asked.as_ref().and_then(|name| Isa::available().find(|isa| name == isa.name()));
    let isa = found.unwrap_or_else(Isa::best);
    // The log's callback may ask for the features, so the choice is stored first.
    if let (Ok(()), Some(asked), None) = (CHOSEN.set(isa), asked, found) {
        let choices: Vec<_> = Isa::available().map(Isa::name).collect();
        log!(Warn, "RGGML_ISA is {asked:?}, and this CPU can run only {}: using {}", choices.join(", "), isa.name());
    }
    isa
}

/// The extensions that ggml has names for, and whether this CPU has each.
fn extensions() -> impl Iterator<Item = (&'static CStr, bool)> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let all = [
        (c"SSE3", is_x86_feature_detected!("sse3")),
        (c"SSSE3", is_x86_feature_detected!("ssse3")),
        (c"AVX", is_x86_feature_detected!("avx")),
        (c"AVX_VNNI", is_x86_feature_detected!("avxvnni")),
        (c"AVX2", is_x86_feature_detected!("avx2")),
        (c"F16C", is_x86_feature_detected!("f16c")),
        (c"FMA", is_x86_feature_detected!("fma")),
        (c"BMI2", is_x86_feature_detected!("bmi2")),
        (c"AVX512", is_x86_feature_detected!("avx512f")),
        (c"AVX512_VBMI", is_x86_feature_detected!("avx512vbmi")),
        (c"AVX512_VNNI", is_x86_feature_detected!("avx512vnni")),
        (c"AVX512_BF16", is_x86_feature_detected!("avx512bf16")),
    ];
    #[cfg(target_arch = "aarch64")]
    let all = [
        (c"NEON", true),
        (c"ARM_FMA", true),
        (c"FP16_VA", std::arch::is_aarch64_feature_detected!("fp16")),
        (c"MATMUL_INT8", std::arch::is_aarch64_feature_detected!("i8mm")),
        (c"DOTPROD", std::arch::is_aarch64_feature_detected!("dotprod")),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    let all = [];
    all.into_iter()
}

pub fn has(name: &CStr) -> bool {
    extensions().any(|extension| extension == (name, true))
}

/// The CPU's extensions, and then `RGGML` with the instruction set in use. It ends with a NULL name.
pub fn list() -> *const ggml_backend_feature {
    struct List {
        entries: Vec<ggml_backend_feature>,
        _isa: CString,
    }
    // SAFETY: the entries point to constants and to the list's own string.
    unsafe impl Send for List {}
    // SAFETY: as above.
    unsafe impl Sync for List {}
    static LIST: OnceLock<List> = OnceLock::new();

    let isa = isa();
    let list = LIST.get_or_init(|| {
        let isa = CString::new(isa.name()).unwrap_or_default();
        let entry = |name: &CStr, value: &CStr| ggml_backend_feature { name: name.as_ptr(), value: value.as_ptr() };
        let present = extensions().filter(|extension| extension.1).map(|(name, _)| entry(name, c"1"));
        let end = ggml_backend_feature { name: ptr::null(), value: ptr::null() };
        List { entries: present.chain([entry(c"RGGML", &isa), end]).collect(), _isa: isa }
    });
    list.entries.as_ptr()
}

pub fn description() -> &'static CStr {
    static DESCRIPTION: LazyLock<CString> = LazyLock::new(|| model_name().unwrap_or_else(|| c"CPU".into()));
    &DESCRIPTION
}

#[cfg(target_vendor = "apple")]
fn model_name() -> Option<CString> {
    let mut name = [0u8; 256];
    let (key, mut len) = (c"machdep.cpu.brand_string", name.len() - 1);
    // SAFETY: the call is given the buffer's size.
    let result = unsafe { libc::sysctlbyname(key.as_ptr(), name.as_mut_ptr().cast(), &mut len, ptr::null_mut(), 0) };
    Some(CStr::from_bytes_until_nul(&name).ok().filter(|_| result == 0)?.into())
}

#[cfg(not(target_vendor = "apple"))]
fn model_name() -> Option<CString> {
    let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    let (_, name) = info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?;
    CString::new(name.trim()).ok()
}

pub fn physical_memory() -> usize {
    // SAFETY: the call only reads a setting.
    let [pages, page] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|key| unsafe { libc::sysconf(key) }.max(0) as usize);
    pages.saturating_mul(page)
}
