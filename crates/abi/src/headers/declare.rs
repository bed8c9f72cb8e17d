//! Has cbindgen write the declarations of a series of headers, each type in the first header that needs it.

use super::settings::settings;
use crate::source::{self, Declarations, Export, NO_HEADER, is_c_name};
use anyhow::{Result, anyhow};
use quote::{ToTokens, quote};
use rggml_codegen::{Release, Vocabulary};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use syn::visit::{self, Visit};
use syn::{Item, ReturnType, Type, parse_quote};

pub struct Generator<'a> {
    release: &'a Release,
    headers: BTreeMap<&'a str, Declarations>,
    /// Every enum, struct and typedef that the headers define. C sees any other type as an opaque struct.
    definitions: BTreeMap<String, Item>,
}

impl<'a> Generator<'a> {
    /// The types of headers outside `names` are opaque.
    pub fn new(release: &'a Release, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let (mut all, mut headers) = (source::read(release)?, BTreeMap::new());
        for name in names.chain([NO_HEADER]) {
            let mut declarations = all.remove(name).unwrap_or_default();
            for (c_name, values) in release.headers.get(name).iter().flat_map(|header| &header.enums) {
                let values: String = values.0.iter().map(|(name, value)| format!("{name} = {value},")).collect();
                let item = syn::parse_str(&format!("#[repr(C)] pub enum {c_name} {{ {values} }}"))?;
                declarations.types.push((c_name.clone(), item));
            }
            headers.insert(name, declarations);
        }
        let definitions = headers.values().flat_map(|header| header.types.iter().cloned()).collect();
        for header in headers.values_mut() {
            header.types.retain(|(name, _)| !needs_lacked_enum(name, &definitions, release));
        }
        Ok(Generator { release, headers, definitions })
    }

    /// The structs and typedefs of `header`.
    pub fn types(&self, header: &str) -> &[(String, Item)] {
        &self.headers[header].types
    }

    /// The C for `header`. `declared` holds the types that its includes declare, and gains the header's own.
    pub fn declare(&self, header: &str, declared: &mut BTreeSet<String>) -> Result<String> {
        let Declarations { exports, types } = &self.headers[header];
        let mut needed = Needed { definitions: &self.definitions, names: BTreeSet::new() };
        types.iter().for_each(|(name, _)| needed.add(name.clone()));
        exports.iter().flat_map(|export| &export.signature).for_each(|signature| needed.visit_signature(signature));

        let mut rust: String = exports.iter().filter_map(function).collect();
        for name in &needed.names {
            match self.definitions.get(name) {
                Some(item) => writeln!(rust, "{}", item.to_token_stream())?,
                None => writeln!(rust, "pub struct {name} {{ opaque: () }}")?,
            }
        }
        let scratch = tempfile::tempdir()?;
        let path = scratch.path().join("header.rs");
        fs::write(&path, self.release.rename(&rust))?;
        let mut config =
            cbindgen::Config::from_file(crate::root().join("cbindgen.toml")).map_err(|error| anyhow!(error))?;
        config.export.include = types.iter().map(|(name, _)| self.release.rename(name)).collect();
        let mut bindings = cbindgen::Builder::new().with_config(config).with_src(path).generate()?;
        // cbindgen has to see the included types too, or it would leave out their `struct` and `enum`.
        bindings.items.retain(|item| declared.insert(item.deref().name().to_owned()));
        // The private structs point at each other, and cbindgen may then put one before a struct that it holds.
        if super::PRIVATE.contains(&header) {
            let depths: BTreeMap<_, _> =
                needed.names.iter().map(|name| (self.release.rename(name), self.depth(name))).collect();
            bindings.items.sort_by_key(|item| depths.get(item.deref().name()));
        }

        let mut text = Vec::new();
        bindings.write(&mut text);
        Ok(String::from_utf8(text)?.trim().to_owned())
    }

    /// How deeply structs are nested in the type `name`.
    fn depth(&self, name: &str) -> usize {
        let Some(Item::Struct(item)) = self.definitions.get(name) else { return 0 };
        1 + item.fields.iter().map(|field| self.depth(&field.ty.to_token_stream().to_string())).max().unwrap_or(0)
    }

    /// The `#define`s for the numbers of `header`.
    pub fn constants(&self, header: &str) -> String {
        let constants = self.release.headers.get(header).into_iter().flat_map(|header| &header.constants);
        let (settable, fixed): (Vec<_>, Vec<_>) = constants.partition(|(name, _)| self.release.can_set(name));
        let lines: Vec<_> = fixed.iter().map(|(name, value)| format!("#define {name} {value}")).collect();
        let settings = if settable.is_empty() { String::new() } else { format!("\n\n{}", settings(self.release)) };
        self.release.rename(&lines.join("\n")) + &settings
    }
}

/// Such a type belongs to a feature that the release does not have.
fn needs_lacked_enum(name: &str, definitions: &BTreeMap<String, Item>, release: &Release) -> bool {
    let mut needed = Needed { definitions, names: BTreeSet::new() };
    needed.add(name.to_owned());
    needed
        .names
        .iter()
        .any(|name| Vocabulary::of(release).enums.contains_key(name) && release.values_of(name).is_none())
}

fn function(Export { docs, signature, variadic, .. }: &Export) -> Option<String> {
    let mut signature = signature.clone()?;
    let mut prefix = String::new();
    if matches!(&signature.output, ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_))) {
        prefix += "GGML_NORETURN ";
    }
    if *variadic {
        let format = signature.inputs.len();
        prefix += &format!("GGML_ATTRIBUTE_FORMAT({format}, {}) ", format + 1);
        signature.variadic = Some(syn::Variadic { attrs: Vec::new(), pat: None, dots: parse_quote!(...), comma: None });
    }
    let annotation = format!("cbindgen:prefix={prefix}GGML_API");
    let function =
        quote!(#(#[doc = #docs])* #[doc = #annotation] #[unsafe(no_mangle)] pub unsafe extern "C" #signature {});
    Some(format!("{function}\n"))
}

/// Collects the C types that declarations name, directly or through other types.
struct Needed<'a> {
    definitions: &'a BTreeMap<String, Item>,
    names: BTreeSet<String>,
}

impl Needed<'_> {
    fn add(&mut self, name: String) {
        let definition = self.definitions.get(&name);
        if self.names.insert(name)
            && let Some(item) = definition
        {
            self.visit_item(item);
        }
    }
}

impl Visit<'_> for Needed<'_> {
    fn visit_type_path(&mut self, ty: &syn::TypePath) {
        if let Some(name) = ty.path.segments.last().map(|last| last.ident.to_string()).filter(|name| is_c_name(name)) {
            self.add(name);
        }
        visit::visit_type_path(self, ty);
    }
}
