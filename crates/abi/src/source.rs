//! Reads what each header declares from the library's source, as one release has it.

use crate::headers::{PRIVATE, PUBLIC};
use anyhow::{Context, Result};
use rggml_codegen::capabilities::is_active;
use rggml_codegen::{Release, signature};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, BinOp, Expr, ExprLit, Fields, FnArg, Item, Lit, Pat, Signature, Type, parse_quote};

/// An exported symbol.
pub struct Export {
    pub name: String,
    pub docs: Vec<String>,
    /// In C's types. A variable and a row quantiser have none, since no header of ours declares them.
    pub signature: Option<Signature>,
    pub variadic: bool,
    /// Whether it is an `#[export(instead)]`.
    pub replaces: bool,
}

#[derive(Default)]
pub struct Declarations {
    pub exports: Vec<Export>,
    /// Structs and typedefs, with their names.
    pub types: Vec<(String, Item)>,
}

impl Declarations {
    pub fn symbols(&self) -> impl Iterator<Item = String> {
        self.exports.iter().map(|export| export.name.clone())
    }
}

/// The key of the typedefs that lie beside the opaque structs that they point to, and go wherever they are needed.
pub const NO_HEADER: &str = "";

/// What each header declares. `ggml-cpu.h` has what is in any module `ggml_cpu`, unless the release says otherwise.
pub fn read(release: &Release) -> Result<BTreeMap<&'static str, Declarations>> {
    let mut reader = Reader { release, headers: BTreeMap::new() };
    let src = crate::root().join("src");
    reader.module(&src.join("lib.rs"), &src, NO_HEADER)?;
    Ok(reader.headers)
}

pub fn is_c_name(name: &str) -> bool {
    name.starts_with("ggml_") || name.starts_with("gguf_")
}

fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident(name))
}

/// The strings of the attributes `#[name = "..."]`.
fn strings(attributes: &[Attribute], name: &str) -> Vec<String> {
    let named = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    let string = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    };
    named.filter_map(string).collect()
}

/// A file's items, without the code in them. Parsing is slow, and one command reads the source many times.
fn parse(file: &Path) -> Result<Vec<Item>> {
    thread_local!(static PARSED: RefCell<HashMap<PathBuf, Vec<Item>>> = RefCell::default());
    PARSED.with_borrow_mut(|parsed| {
        if !parsed.contains_key(file) {
            let mut items = syn::parse_file(&fs::read_to_string(file)?)?.items;
            items.retain(|item| !matches!(item, Item::Impl(_) | Item::Use(_)));
            for item in &mut items {
                if let Item::Fn(function) = item {
                    function.block.stmts.clear();
                }
            }
            parsed.insert(file.to_owned(), items);
        }
        Ok(parsed[file].clone())
    })
}

struct Reader<'a> {
    release: &'a Release,
    headers: BTreeMap<&'static str, Declarations>,
}

impl Reader<'_> {
    /// Reads the module in `file`, whose own modules are in `folder`.
    fn module(&mut self, file: &Path, folder: &Path, header: &'static str) -> Result<()> {
        let read = |items: Vec<Item>| items.into_iter().try_for_each(|item| self.item(item, folder, header));
        parse(file).and_then(read).with_context(|| file.display().to_string())
    }

    fn item(&mut self, mut item: Item, folder: &Path, header: &'static str) -> Result<()> {
        let release = self.release;
        let is_active = |attributes: &mut _| is_active(attributes, &|name| release.has(name));
        let type_name = match &mut item {
            Item::Mod(module) if module.content.is_none() => {
                // A module for one system alone has nothing for the headers.
                if !is_active(&mut module.attrs).unwrap_or(false) {
                    return Ok(());
                }
                let path = strings(&module.attrs, "path").pop().unwrap_or(format!("{}.rs", module.ident));
                let (file, inner) = (folder.join(path.clone()), folder.join(path).with_extension(""));
                let is_its = |header: &&str| inner.ends_with(header.trim_end_matches(".h").replace('-', "_"));
                let faces_c = folder.ends_with("abi") || folder.ends_with("capi");
                let header = PUBLIC.into_iter().chain(PRIVATE).find(is_its).filter(|_| faces_c).unwrap_or(header);
                return self.module(&if file.is_file() { file } else { inner.join("mod.rs") }, &inner, header);
            }
            Item::Fn(function) if has(&function.attrs, "export") || has(&function.attrs, "export_variadic") => {
                if is_active(&mut function.attrs)? {
                    signature::specialize(function, &|name| release.has(name))?;
                    Lower(release).visit_signature_mut(&mut function.sig);
                    let (name, docs) = (function.sig.ident.to_string(), strings(&function.attrs, "doc"));
                    let variadic = has(&function.attrs, "export_variadic");
                    let is_instead = |it: &Attribute| it.path().is_ident("export") && it.meta.require_list().is_ok();
                    let replaces = function.attrs.iter().any(is_instead);
                    let signature = Some(function.sig.clone());
                    if replaces || !release.replaced.contains(&name) {
                        self.export(header, Export { name, docs, signature, variadic, replaces });
                    }
                }
                None
            }
            Item::Static(item) if has(&item.attrs, "export_variable") => {
                if is_active(&mut item.attrs)? {
                    let (name, docs) = (item.ident.to_string(), strings(&item.attrs, "doc"));
                    self.export(header, Export { name, docs, signature: None, variadic: false, replaces: false });
                }
                None
            }
            Item::Macro(item) if item.mac.path.is_ident("row_functions") => {
                self.row_functions(header, &item.mac.tokens.to_string())?;
                None
            }
            Item::Struct(item) if has(&item.attrs, "repr") && header != NO_HEADER => {
                if let Fields::Named(fields) = &mut item.fields {
                    for mut field in std::mem::take(&mut fields.named) {
                        if is_active(&mut field.attrs)? {
                            fields.named.push(field);
                        }
                    }
                }
                is_active(&mut item.attrs)?.then(|| item.ident.to_string())
            }
            Item::Type(item) if is_c_name(&item.ident.to_string()) => {
                is_active(&mut item.attrs)?.then(|| item.ident.to_string())
            }
            _ => None,
        };
        if let Some(name) = type_name.filter(|name| is_c_name(name)) {
            Lower(release).visit_item_mut(&mut item);
            // The types of a header that the release lacks, or of a later generation, are declared if something needs them.
            let is_later = release.has("classic") && !folder.starts_with(crate::root().join("src/classic"));
            let header = if release.headers.contains_key(header) && !is_later { header } else { NO_HEADER };
            self.headers.entry(header).or_default().types.push((name, item));
        }
        Ok(())
    }

    fn export(&mut self, home: &'static str, export: Export) {
        let declares =
            |header: &&str| self.release.headers.get(*header).is_some_and(|it| it.declares.contains(&export.name));
        let header = PUBLIC.into_iter().chain(PRIVATE).find(declares).unwrap_or(home);
        if !self.release.lacks.contains(&export.name) {
            self.headers.entry(header).or_default().exports.push(export);
        }
    }

    /// The exports that the macro in `src/capi/ggml_quants` makes for each type.
    fn row_functions(&mut self, header: &'static str, entries: &str) -> Result<()> {
        for entry in regex::Regex::new(r"\b(decode|dot|encode|encode_rows)\s+(\w+)")?.captures_iter(entries) {
            let summary = match &entry[1] {
                "decode" => "Dequantises a row.",
                "dot" => "Gives the dot product of two rows.",
                "encode" => "Quantises a row.",
                _ => "Quantises rows, with or without an importance matrix.",
            };
            self.export(
                header,
                Export {
                    name: entry[2].into(),
                    docs: vec![summary.into()],
                    signature: None,
                    variadic: false,
                    replaces: false,
                },
            );
        }
        Ok(())
    }
}

/// Rewrites a declaration into what cbindgen reads.
struct Lower<'a>(&'a Release);

impl Lower<'_> {
    fn evaluate(&self, expression: &Expr) -> Option<i64> {
        match expression {
            Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
            Expr::Path(path) => self.0.constant(&path.path.get_ident()?.to_string()),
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
        // The library's names for types that depend on the release or on the target.
        let is = |name| matches!(&*ty, Type::Path(path) if path.path.is_ident(name));
        match (is("CCount"), is("CLength")) {
            (true, _) | (_, true) if self.0.has("classic") => *ty = parse_quote!(c_int),
            (true, _) => *ty = parse_quote!(i64),
            (_, true) => *ty = parse_quote!(usize),
            _ if is("HalfByValue") => *ty = parse_quote!(ggml_fp16_t),
            _ => {}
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
