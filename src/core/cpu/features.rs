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
    if let (Ok(()), Some(asked), None) = (CHOSEN.set(isa), asked, found) {
        let choices: Vec<_> = Isa::available().map(Isa::name).collect();
        log!(Warn, "RGGML_ISA is {asked:?}, and this CPU can run only {}: using {}", choices.join(", "), isa.name());
    }
    isa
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
