//! What the CPU can do, and which of our instruction sets runs on it.

use crate::core::report::log;
use rggml_cpu::Isa;
use std::env;
use std::ffi::CStr;
use std::sync::OnceLock;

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
    if CHOSEN.set(isa).is_err() {
        return isa;
    }
    if Isa::has_faulty_set() {
        log!(Warn, "the CPU's matrix unit got a small product wrong, so those kernels are off: using {}", isa.name());
    }
    if let (Some(asked), None) = (asked, found) {
        let choices: Vec<_> = Isa::available().map(Isa::name).collect();
        log!(Warn, "RGGML_ISA is {asked:?}, and this CPU can run only {}: using {}", choices.join(", "), isa.name());
    }
    isa
}

/// The number in `RGGML_SME_THREADS`, if there is one.
pub fn unit_threads() -> Option<usize> {
    static ASKED: OnceLock<Option<usize>> = OnceLock::new();
    if let Some(&count) = ASKED.get() {
        return count;
    }
    let text = env::var_os("RGGML_SME_THREADS").filter(|text| !text.is_empty());
    let count = text.as_ref().and_then(|text| text.to_str()?.parse().ok());
    if let (Ok(()), Some(text), None) = (ASKED.set(count), text, count) {
        log!(Warn, "RGGML_SME_THREADS is {text:?}, which is not a number of threads: going by measured pace");
    }
    count
}

pub fn extensions_in_use() -> impl Iterator<Item = &'static CStr> {
    isa().extensions()
}

pub fn has(name: &CStr) -> bool {
    extensions_in_use().any(|extension| extension == name)
}

/// `npx rggml doctor` looks for this text in built apps.
pub const BUILD: &CStr = {
    let text = concat!("rggml ", env!("CARGO_PKG_VERSION"), " for ", env!("RGGML_ABI"), "\0");
    let Ok(text) = CStr::from_bytes_with_nul(text.as_bytes()) else { panic!("a name holds a NUL") };
    text
};
