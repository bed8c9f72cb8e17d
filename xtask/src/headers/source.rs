//! Reads what one header declares from the library's source, as one release has it.

use anyhow::{Context, Result, bail};
use rggml_codegen::{CAPABILITIES, Release, signature};
use std::fs;
use std::path::PathBuf;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, BinOp, Expr, Fields, FnArg, Item, Lit, Meta, Pat, Signature, Token, Type, parse_quote};
use walkdir::WalkDir;

/// An exported function, in C's types.
pub struct Export {
    pub docs: Vec<Attribute>,
    pub signature: Signature,
    pub variadic: bool,
}

#[derive(Default)]
pub struct Declarations {
    pub exports: Vec<Export>,
    /// Structs and typedefs, with their names.
    pub types: Vec<(String, Item)>,
}

/// Reads `src/abi/MODULE` and `src/capi/MODULE`, where `ggml-cpu.h` is the module `ggml_cpu`.
pub fn read(release: &Release, header: &str) -> Result<Declarations> {
    let module = header.trim_end_matches(".h").replace('-', "_");
    let folders = ["src/abi", "src/capi"].map(|parent| crate::root().join(parent).join(&module));
    parse(release, folders.into_iter().flat_map(|path| [path.with_extension("rs"), path]).flat_map(rust_files))
}

/// The exports that the macro in `src/capi/ggml_quants` makes for each type, with a summary of each.
pub fn row_functions() -> Result<Vec<(String, &'static str)>> {
    let text = fs::read_to_string(crate::root().join("src/capi/ggml_quants/mod.rs"))?;
    let entries = regex::Regex::new(r" (decode|encode|encode_rows) (\w*quantize_\w+)")?;
    let summary = |kind| match kind {
        "decode" => "Dequantises a row.",
        "encode" => "Quantises a row.",
        _ => "Quantises rows, with or without an importance matrix.",
    };
    Ok(entries
        .captures_iter(&text)
        .map(|entry| entry.extract())
        .map(|(_, [kind, name])| (name.into(), summary(kind)))
        .collect())
}

/// The typedefs that lie outside `src/abi`, beside the opaque structs that they point to.
pub fn handle_typedefs(release: &Release) -> Result<Vec<(String, Item)>> {
    let src = crate::root().join("src");
    let has_one = |path: &PathBuf| fs::read_to_string(path).is_ok_and(|text| text.contains("pub type gg"));
    let files = rust_files(src.clone()).filter(|path| !path.starts_with(src.join("abi"))).filter(has_one);
    Ok(parse(release, files)?.types.into_iter().filter(|(_, item)| matches!(item, Item::Type(_))).collect())
}

fn parse(release: &Release, files: impl Iterator<Item = PathBuf>) -> Result<Declarations> {
    let mut declarations = Declarations::default();
    for path in files {
        let file = syn::parse_file(&fs::read_to_string(&path)?);
        file.map_err(anyhow::Error::from)
            .and_then(|file| file.items.into_iter().try_for_each(|item| declarations.add(release, item)))
            .with_context(|| path.display().to_string())?;
    }
    Ok(declarations)
}

/// The Rust files at or under `path`, which need not exist.
fn rust_files(path: PathBuf) -> impl Iterator<Item = PathBuf> {
    let paths = WalkDir::new(path).sort_by_file_name().into_iter().filter_map(|entry| Some(entry.ok()?.into_path()));
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
}

pub fn is_c_name(name: &str) -> bool {
    name.starts_with("ggml_") || name.starts_with("gguf_")
}

impl Declarations {
    fn add(&mut self, release: &Release, mut item: Item) -> Result<()> {
        let has = |attributes: &[Attribute], name| attributes.iter().any(|attribute| attribute.path().is_ident(name));
        let name = match &mut item {
            Item::Fn(function) => {
                let variadic = has(&function.attrs, "export_variadic");
                if (variadic || has(&function.attrs, "export")) && is_active(release, &mut function.attrs)? {
                    Lower(release).visit_signature_mut(&mut function.sig);
                    function.attrs.retain(|attribute| attribute.path().is_ident("doc"));
                    self.exports.push(Export {
                        docs: function.attrs.clone(),
                        signature: function.sig.clone(),
                        variadic,
                    });
                }
                return Ok(());
            }
            Item::Struct(item) if has(&item.attrs, "repr") => {
                if let Fields::Named(fields) = &mut item.fields {
                    for mut field in std::mem::take(&mut fields.named) {
                        if is_active(release, &mut field.attrs)? {
                            fields.named.push(field);
                        }
                    }
                }
                is_active(release, &mut item.attrs)?.then(|| item.ident.to_string())
            }
            Item::Type(item) => is_active(release, &mut item.attrs)?.then(|| item.ident.to_string()),
            _ => None,
        };
        if let Some(name) = name.filter(|name| is_c_name(name)) {
            Lower(release).visit_item_mut(&mut item);
            self.types.push((name, item));
        }
        Ok(())
    }
}

/// Evaluates and removes the `cfg`s among `attributes`, which cbindgen cannot do.
fn is_active(release: &Release, attributes: &mut Vec<Attribute>) -> Result<bool> {
    let mut active = true;
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("cfg")) {
        active &= holds(release, &attribute.parse_args()?)?;
    }
    Ok(active)
}

fn holds(release: &Release, condition: &Meta) -> Result<bool> {
    let name = condition.path().require_ident()?.to_string();
    let operands = || -> Result<Vec<bool>> {
        let operands = condition.require_list()?.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        operands.iter().map(|operand| holds(release, operand)).collect()
    };
    Ok(match name.as_str() {
        "all" => !operands()?.contains(&false),
        "any" => operands()?.contains(&true),
        "not" => operands()? == [false],
        capability if CAPABILITIES.contains(&capability) => release.has(capability),
        _ => bail!("a release has one set of headers, so a declaration cannot depend on cfg({name})"),
    })
}

/// Rewrites a declaration into what cbindgen reads.
struct Lower<'a>(&'a Release);

impl Lower<'_> {
    fn evaluate(&self, expression: &Expr) -> Option<i64> {
        match expression {
            Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
            Expr::Path(path) => {
                let name = path.path.get_ident()?.to_string();
                self.0.headers.values().find_map(|header| header.constants.get(&name).copied())
            }
            Expr::Binary(binary) => {
                let (left, right) = (self.evaluate(&binary.left)?, self.evaluate(&binary.right)?);
                match binary.op {
                    BinOp::Mul(_) => left.checked_mul(right),
                    BinOp::Div(_) => left.checked_div(right),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

impl VisitMut for Lower<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Some(c_type) = signature::c_type(ty) {
            *ty = c_type;
        }
        // cbindgen takes a number or a name as an array's length, but no expression.
        if let Type::Array(array) = ty
            && matches!(array.len, Expr::Binary(_))
            && let Some(length) = self.evaluate(&array.len)
        {
            array.len = parse_quote!(#length);
        }
        visit_mut::visit_type_mut(self, ty);
    }

    fn visit_signature_mut(&mut self, signature: &mut Signature) {
        signature.unsafety = None;
        signature.generics = Default::default();
        for input in &mut signature.inputs {
            if let FnArg::Typed(argument) = input
                && let Pat::Ident(pattern) = &mut *argument.pat
                && let Some(name) = pattern.ident.to_string().strip_prefix('_')
            {
                pattern.ident = syn::Ident::new_raw(name, pattern.ident.span());
            }
        }
        visit_mut::visit_signature_mut(self, signature);
    }
}
