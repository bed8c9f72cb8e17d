//! Generates the C headers with cbindgen.

use anyhow::{Result, anyhow};
use quote::quote;
use rggml_codegen::{Release, signature};
use std::fs;

pub fn write() -> Result<()> {
    let abi = crate::root().join("abi");
    for name in Release::names(&abi).map_err(|error| anyhow!(error))? {
        let release = Release::load(&abi, &name).map_err(|error| anyhow!(error))?;
        let mut source = String::new();
        for item in syn::parse_file(&fs::read_to_string(crate::root().join("src/capi/ggml/tensor.rs"))?)?.items {
            if let syn::Item::Fn(function) = item {
                let docs = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
                let lowered = signature::lower(&function.sig);
                source += &quote!(#(#docs)* #[unsafe(no_mangle)] pub extern "C" #lowered {})
                    .to_string()
                    .replace("pub extern \"C\" unsafe", "pub extern \"C\"");
            }
        }
        let path = std::env::temp_dir().join("rggml-header.rs");
        fs::write(&path, source)?;
        let mut header = Vec::new();
        cbindgen::Builder::new().with_language(cbindgen::Language::C).with_src(path).generate()?.write(&mut header);
        println!("{}", release.rename(&String::from_utf8(header)?));
    }
    Ok(())
}
