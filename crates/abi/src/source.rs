//! Reads what each header declares from the library's source, as one release has it.

use crate::headers::{PRIVATE, PUBLIC};
use anyhow::{Context, Result, anyhow};
use rggml_codegen::capabilities::is_active;
use rggml_codegen::{Release, signature};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, BinOp, Expr, ExprLit, Fields, FnArg, Item, ItemFn, Lit, Pat, Signature, Type, parse_quote};

/// An exported symbol.
pub struct Export {
    pub name: String,
    pub docs: Vec<String>,
    /// In C's types. A variable and a row quantiser have none, since no header of ours declares them.
    pub signature: Option<Signature>,
    pub variadic: bool,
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

/// What each header declares: the exports that the release lists for it, and the types in the modules of its name.
pub fn read(release: &Release) -> Result<BTreeMap<&'static str, Declarations>> {
    let (Source { exports, types, aliases, .. }, symbols) = (Source::of(release)?, release.symbols());
    let (mut headers, mut lower) = (BTreeMap::<_, Declarations>::new(), Lower { release, aliases });
    for (home, mut export) in exports {
        let listed = PUBLIC.into_iter().chain(PRIVATE).find(|header| symbols.get(&*export.name) == Some(header));
        if let Some(header) = listed.or(export.name.starts_with("rggml_").then_some(home)) {
            export.signature.iter_mut().for_each(|signature| lower.visit_signature_mut(signature));
            headers.entry(header).or_default().exports.push(export);
        }
    }
    for (header, name, mut item) in types {
        lower.visit_item_mut(&mut item);
        headers.entry(header).or_default().types.push((name, item));
    }
    Ok(headers)
}

/// The exports of our source that the release does not have.
pub fn lacked(release: &Release) -> Result<BTreeSet<String>> {
    let (Source { exports, left_out, types, .. }, symbols) = (Source::of(release)?, release.symbols());
    let names = exports.into_iter().map(|(_, export)| export.name).chain(left_out);
    // Tests redefine these names, so none may be a struct's too.
    let is_known = |name: &String| symbols.contains_key(&**name) || types.iter().any(|(_, ty, _)| ty == name);
    Ok(names.filter(|name| !name.starts_with("rggml_") && !is_known(name)).collect())
}

pub fn is_c_name(name: &str) -> bool {
    const UNPREFIXED: [&str; 4] = ["quantize_fns_t", "dequantize_row_q_t", "quantize_row_q_t", "vec_dot_q_t"];
    name.starts_with("ggml_") || name.starts_with("gguf_") || UNPREFIXED.contains(&name)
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

/// An item, with its file and the header that its module is named for.
type Found = (PathBuf, &'static str, Item);

/// Lists the items of the module in `file`, whose own modules are in `folder`.
fn walk(release: &Release, file: &Path, folder: &Path, header: &'static str, found: &mut Vec<Found>) -> Result<()> {
    for item in parse(file).with_context(|| file.display().to_string())? {
        let Item::Mod(mut module @ syn::ItemMod { content: None, .. }) = item else {
            found.push((file.to_owned(), header, item));
            continue;
        };
        // A module for one system alone has nothing for the headers.
        if is_active(&mut module.attrs, &|name| release.has(name)).unwrap_or(false) {
            let file = folder.join(strings(&module.attrs, "path").pop().unwrap_or(format!("{}.rs", module.ident)));
            let inner = file.with_extension("");
            let is_its = |header: &&str| inner.ends_with(header.trim_end_matches(".h").replace('-', "_"));
            let faces_c = folder.ends_with("abi") || folder.ends_with("capi");
            let header = PUBLIC.into_iter().chain(PRIVATE).find(is_its).filter(|_| faces_c).unwrap_or(header);
            walk(release, &if file.is_file() { file } else { inner.join("mod.rs") }, &inner, header, found)?;
        }
    }
    Ok(())
}

/// What the core and a release's front end have for C.
#[derive(Default)]
struct Source {
    exports: Vec<(&'static str, Export)>,
    types: Vec<(&'static str, String, Item)>,
    /// The names that a module `abi` has for types that depend on the release.
    aliases: HashMap<String, Type>,
    replaced: Vec<String>,
    /// The exports whose `cfg` does not hold, or that are replaced.
    left_out: Vec<String>,
}

impl Source {
    fn of(release: &Release) -> Result<Source> {
        let (src, mut found) = (crate::root().join("src"), Vec::new());
        walk(release, &src.join("lib.rs"), &src, NO_HEADER, &mut found)?;
        // A header follows the names of the files, whether they are the core's or the front end's.
        found.sort_by_cached_key(|(file, ..)| PathBuf::from_iter(file.iter().skip(src.iter().count() + 1)));
        let replaced = signature::replacements(&src.join(&release.generation), &|name| release.has(name));
        let mut source = Source { replaced: replaced.map_err(|error| anyhow!("{error}"))?, ..Source::default() };
        for (file, header, item) in found {
            source.add(release, file.strip_prefix(&src)?, header, item).with_context(|| file.display().to_string())?;
        }
        Ok(source)
    }

    fn add(&mut self, release: &Release, file: &Path, header: &'static str, mut item: Item) -> Result<()> {
        let is_active = |attributes: &mut _| is_active(attributes, &|name| release.has(name));
        let mut export =
            |name, docs, signature, variadic| self.exports.push((header, Export { name, docs, signature, variadic }));
        let mut type_name = None;
        match &mut item {
            Item::Fn(function) if has(&function.attrs, "export") || has(&function.attrs, "export_variadic") => {
                let (is_present, is_replacement) =
                    (is_active(&mut function.attrs)?, signature::is_replacement(function));
                for ItemFn { attrs, sig, .. } in signature::variants(function.clone(), &|name| release.has(name))? {
                    let name = sig.ident.to_string();
                    if is_present && (is_replacement || !self.replaced.contains(&name)) {
                        export(name, strings(&attrs, "doc"), Some(sig), has(&attrs, "export_variadic"));
                    } else {
                        self.left_out.push(name);
                    }
                }
            }
            Item::Static(item) if has(&item.attrs, "export_variable") => {
                export(item.ident.to_string(), strings(&item.attrs, "doc"), None, false);
            }
            Item::Macro(item) if item.mac.path.is_ident("exports") => {
                for function in item.mac.parse_body_with(signature::family)? {
                    self.add(release, file, header, function.into())?;
                }
            }
            // The macro in the modules `ggml_quants` makes exports for each type.
            Item::Macro(item) if item.mac.path.is_ident("row_functions") => {
                let entries = item.mac.tokens.to_string();
                for entry in regex::Regex::new(r"\b(decode|dot|encode|encode_rows)\s+(\w+)")?.captures_iter(&entries) {
                    let summary = match &entry[1] {
                        "decode" => "Dequantises a row.",
                        "dot" => "Gives the dot product of two rows.",
                        "encode" => "Quantises a row.",
                        _ => "Quantises rows, with or without an importance matrix.",
                    };
                    export(entry[2].into(), vec![summary.into()], None, false);
                }
            }
            Item::Struct(item) if has(&item.attrs, "repr") && header != NO_HEADER => {
                if let Fields::Named(fields) = &mut item.fields {
                    for mut field in std::mem::take(&mut fields.named) {
                        fields.named.extend(is_active(&mut field.attrs)?.then_some(field));
                    }
                }
                type_name = is_active(&mut item.attrs)?.then(|| item.ident.to_string());
            }
            Item::Type(item) if is_c_name(&item.ident.to_string()) => {
                type_name = is_active(&mut item.attrs)?.then(|| item.ident.to_string());
            }
            Item::Type(item) if file.iter().any(|part| part == "abi") => {
                let is_present = is_active(&mut item.attrs).unwrap_or(false);
                self.aliases.extend(is_present.then(|| (item.ident.to_string(), *item.ty.clone())));
            }
            _ => {}
        }
        if let Some(name) = type_name.filter(|name| is_c_name(name)) {
            // The core's types are today's. Earlier generations declare those that they need, as do missing headers.
            let is_its_own = release.has("current") || !file.starts_with("core");
            self.types.push((
                if release.headers.contains_key(header) && is_its_own { header } else { NO_HEADER },
                name,
                item,
            ));
        }
        Ok(())
    }
}

/// Rewrites a declaration into what cbindgen reads.
struct Lower<'a> {
    release: &'a Release,
    aliases: HashMap<String, Type>,
}

impl Lower<'_> {
    fn evaluate(&self, expression: &Expr) -> Option<i64> {
        match expression {
            Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
            Expr::Path(path) => self.release.constant(&path.path.get_ident()?.to_string()),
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
        let name = quote::ToTokens::to_token_stream(ty).to_string();
        if name == "HalfByValue" {
            // It depends on the target, and a template defines it for each.
            *ty = parse_quote!(ggml_fp16_t);
        } else if let Some(meaning) = self.aliases.get(&name) {
            *ty = meaning.clone();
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
