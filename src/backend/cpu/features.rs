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

/// The extensions that ggml has names for, under the first of our instruction sets that uses them.
const EXTENSIONS: [(&str, &[&CStr]); 5] = [
    ("avx2", &[c"SSE3", c"SSSE3", c"AVX", c"AVX2", c"F16C", c"FMA"]),
    ("avx512", &[c"AVX512", c"AVX512_VNNI"]),
    ("neon", &[c"NEON", c"ARM_FMA"]),
    ("dotprod", &[c"DOTPROD"]),
    ("i8mm", &[c"MATMUL_INT8"]),
];

fn extensions_in_use() -> impl Iterator<Item = &'static CStr> {
    let chosen = isa();
    let included = Isa::available().take_while(move |&isa| isa != chosen).chain([chosen]);
    included
        .filter_map(|isa| EXTENSIONS.iter().find(|(name, _)| *name == isa.name()))
        .flat_map(|entry| entry.1)
        .copied()
}

pub fn has(name: &CStr) -> bool {
    extensions_in_use().any(|extension| extension == name)
}

/// `npx rggml doctor` looks for this text in built apps.
const BUILD: &CStr = {
    let text = concat!("rggml ", env!("CARGO_PKG_VERSION"), " for ", env!("RGGML_ABI"), "\0");
    let Ok(text) = CStr::from_bytes_with_nul(text.as_bytes()) else { panic!("a name holds a NUL") };
    text
};

/// The extensions in use, the build, and `RGGML` with the instruction set. It ends with a NULL name.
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
        let present = extensions_in_use().map(|name| entry(name, c"1"));
        let end = ggml_backend_feature { name: ptr::null(), value: ptr::null() };
        List { entries: present.chain([entry(c"RGGML_BUILD", BUILD), entry(c"RGGML", &isa), end]).collect(), _isa: isa }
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
