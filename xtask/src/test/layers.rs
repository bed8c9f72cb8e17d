//! The rules for `src/` that the compiler cannot see: imports go one way, and a safe function trusts no raw pointer.
//!
//! Crates cannot hold the layers apart, since a front end adds methods to the core's handles and gives the core its
//! structs. cargo-modules sees methods, but it builds rust-analyzer to be installed. Tools that match text do not see them.

use super::{Options, Tally};
use anyhow::{Context, Result, ensure};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, ImplItem, Item, Signature};

/// The modules of the core and of each front end, lowest first. Each may use those before it, and a front end the core.
const LAYERS: &[(&str, &str)] = &[
    ("core", "release system report abi descriptor types graph gguf cpu capi"),
    ("current", "abi vtable buffer graph cpu alloc backend opt capi"),
    ("classic", "abi vtable quantize traits graph cpu backend alloc sched opt capi"),
    ("early", "abi quantize graph cpu opt capi"),
];

/// Methods are known only by name, so these, which the standard library has too, cannot be checked.
const ALSO_STANDARD: [&str; 3] = ["copy_from", "is_empty", "write_bytes"];

/// The one module of the core that may name `crate::front`.
const SEAM: [&str; 3] = ["core", "graph", "model"];

pub fn run(_: &Options, tally: &mut Tally) -> Result<()> {
    tally.check("the layers of src/", || {
        let problems = Vec::from_iter(problems(&crate::root().join("src"))?);
        ensure!(problems.is_empty(), "see the code map in docs/architecture.md:\n  {}", problems.join("\n  "));
        Ok(())
    });
    Ok(())
}

/// One file, and what it takes from others and adds to them.
#[derive(Default)]
struct Module {
    file: PathBuf,
    path: Vec<String>,
    tokens: TokenStream,
    types: BTreeSet<String>,
    /// Each method or function that it defines, with the type of its `impl` if that is no trait's.
    functions: Vec<(String, Option<String>)>,
    calls: BTreeSet<String>,
    /// The safe functions that take a raw pointer and have an `unsafe` block.
    trusting: Vec<String>,
}

fn problems(src: &Path) -> Result<BTreeSet<String>> {
    let (mut modules, mut problems) = (Vec::new(), BTreeSet::new());
    read(&src.join("lib.rs"), Vec::new(), &mut modules)?;
    let additions = additions(&modules);
    for module in modules.iter().filter(|module| !module.path.is_empty()) {
        let mut complain = |problem: String| problems.insert(format!("{}: {problem}", module.file.display()));
        if module.path.len() > 1 && rank(&module.path).is_none() {
            complain("its layer is not listed in xtask/src/test/layers.rs".into());
        }
        for mut target in paths_in(module.tokens.clone(), &module.path) {
            // That is how a part names the front end that mounts it.
            if module.path[0] != "core" && target.first().is_some_and(|root| root == "front") {
                target[0] = module.path[0].clone();
            }
            if !(may_use(&module.path, &target) || module.path == SEAM && target[0] == "front") {
                complain(format!("it may not use {}", target.join("::")));
            }
        }
        for (name, homes) in module.calls.iter().filter_map(|name| Some((name, additions.get(&**name)?))) {
            let is_within_reach = |other: &&Module| other.path.len() > 1 && may_use(&module.path, &other.path);
            if !modules.iter().filter(is_within_reach).flat_map(|other| &other.functions).any(|own| own.0 == *name) {
                complain(format!("it may not call {name}, which {} adds", homes.join("::")));
            }
        }
        if module.tokens.to_string().contains("(generation =") {
            complain("only lib.rs may test the generation".into());
        }
        for name in &module.trusting {
            complain(format!("{name} takes a raw pointer and has an unsafe block, so it must be unsafe itself"));
        }
    }
    Ok(problems)
}

/// The methods that a layer adds to another's type, each with one module that does. No import shows their use.
fn additions(modules: &[Module]) -> BTreeMap<&str, &[String]> {
    let mut additions = BTreeMap::new();
    for module in modules {
        let is_own =
            |ty| modules.iter().any(|other| rank(&other.path) == rank(&module.path) && other.types.contains(ty));
        let added = module.functions.iter().filter(|(_, ty)| ty.as_ref().is_some_and(|ty| !is_own(ty)));
        additions.extend(added.map(|(name, _)| (&**name, &*module.path)));
    }
    additions.retain(|name, _| !ALSO_STANDARD.contains(name));
    additions
}

/// The place of a module's root and of its layer in [`LAYERS`].
fn rank(path: &[String]) -> Option<(usize, usize)> {
    let root = LAYERS.iter().position(|(root, _)| path.first().is_some_and(|first| first == root))?;
    Some((root, LAYERS[root].1.split(' ').position(|layer| path.get(1).is_some_and(|second| second == layer))?))
}

fn may_use(user: &[String], target: &[String]) -> bool {
    match (rank(user), rank(target)) {
        (Some(user), Some(target)) => target.0 == user.0 && target.1 <= user.1 || target.0 == 0 && user.0 != 0,
        // A glob of a whole root, or a name that is no layer, would hide what is used.
        _ => false,
    }
}

/// Every path in `tokens` that starts with `crate` or `super`, in full. Tokens include the bodies of macros.
fn paths_in(tokens: TokenStream, module: &[String]) -> Vec<Vec<String>> {
    let (tokens, mut paths) = (Vec::from_iter(tokens), Vec::new());
    let is_colon = |index: usize| tokens.get(index).is_some_and(|token| token.to_string() == ":");
    for (index, token) in tokens.iter().enumerate() {
        let starts_path =
            is_colon(index + 1) && is_colon(index + 2) && !(index > 1 && is_colon(index - 2) && is_colon(index - 1));
        match token {
            TokenTree::Group(group) => paths.extend(paths_in(group.stream(), module)),
            TokenTree::Ident(word) if starts_path && word == "crate" => {
                follow(&tokens[index + 1..], Vec::new(), &mut paths)
            }
            TokenTree::Ident(word) if starts_path && word == "super" => {
                follow(&tokens[index..], module.to_vec(), &mut paths)
            }
            _ => {}
        }
    }
    paths
}

/// Adds `path`, continued by `tokens`, or one path for each branch of a `use`.
fn follow(tokens: &[TokenTree], mut path: Vec<String>, paths: &mut Vec<Vec<String>>) {
    let mut expects_name = true;
    for token in tokens {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == ':' => expects_name = true,
            TokenTree::Ident(word) if expects_name => {
                if word == "super" {
                    path.truncate(path.len() - 1)
                } else {
                    path.push(word.to_string())
                }
                expects_name = false;
            }
            TokenTree::Group(group) if expects_name => {
                let tokens = Vec::from_iter(group.stream());
                let branches = tokens.split(|token| token.to_string() == ",").filter(|branch| !branch.is_empty());
                return branches.for_each(|branch| follow(branch, path.clone(), paths));
            }
            _ => break,
        }
    }
    paths.push(path);
}

fn read(file: &Path, path: Vec<String>, modules: &mut Vec<Module>) -> Result<()> {
    let items = syn::parse_file(&fs::read_to_string(file).with_context(|| file.display().to_string())?)?.items;
    let mut module = Module { file: file.to_owned(), path, ..Module::default() };
    for item in items {
        module.visit_item(&item);
        match item {
            Item::Mod(child) if child.content.is_none() => {
                let named = child.attrs.iter().filter(|attribute| attribute.path().is_ident("path"));
                let named = named.filter_map(|attribute| Some(&attribute.meta.require_name_value().ok()?.value)).next();
                let choices = [format!("{}.rs", child.ident), format!("{}/mod.rs", child.ident)];
                let choices = named.map(|name| text(name).replace('"', "")).into_iter().chain(choices);
                let child_file = choices.map(|name| file.with_file_name(name)).find(|file| file.is_file());
                let path = module.path.iter().cloned().chain([child.ident.to_string()]).collect();
                read(
                    &child_file.with_context(|| format!("{}: no module {}", file.display(), child.ident))?,
                    path,
                    modules,
                )?;
            }
            // Within an inline module, one `super` is this file.
            Item::Mod(child) => {
                module.tokens.extend(text(child).replace("use super ::", "use ").parse::<TokenStream>())
            }
            item => item.to_tokens(&mut module.tokens),
        }
    }
    modules.push(module);
    Ok(())
}

fn text(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

impl Module {
    fn note_function(&mut self, attributes: &[Attribute], signature: &Signature, body: &Block) {
        // These attributes make the function unsafe.
        let faces_c =
            attributes.iter().any(|it| ["export", "callback"].iter().any(|name| text(it.path()).ends_with(name)));
        let takes_pointer = signature
            .inputs
            .iter()
            .any(|input| matches!(input, syn::FnArg::Typed(it) if matches!(*it.ty, syn::Type::Ptr(_))));
        if takes_pointer && !faces_c && signature.unsafety.is_none() && text(body).contains("unsafe {") {
            self.trusting.push(signature.ident.to_string());
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Struct(syn::ItemStruct { ident, .. }) | Item::Enum(syn::ItemEnum { ident, .. }) => {
                _ = self.types.insert(ident.to_string())
            }
            // `handle!` and `object!` name their types.
            Item::Macro(call) => self.types.extend(call.mac.tokens.clone().into_iter().map(text)),
            Item::Fn(function) => {
                self.functions.push((function.sig.ident.to_string(), None));
                self.note_function(&function.attrs, &function.sig, &function.block);
            }
            Item::Impl(block) => {
                let ty = text(&block.self_ty).split(' ').next().filter(|_| block.trait_.is_none()).map(str::to_owned);
                for member in &block.items {
                    match member {
                        ImplItem::Fn(method) => {
                            self.functions.push((method.sig.ident.to_string(), ty.clone()));
                            self.note_function(&method.attrs, &method.sig, &method.block);
                        }
                        // `fields!` has `get NAME set NAME`.
                        ImplItem::Macro(call) => {
                            let words = Vec::from_iter(call.mac.tokens.clone().into_iter().map(text));
                            let named = words.windows(2).filter(|pair| pair[0] == "get" || pair[0] == "set");
                            self.functions.extend(named.map(|pair| (pair[1].clone(), ty.clone())));
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_trait_item_fn(&mut self, method: &syn::TraitItemFn) {
        self.functions.push((method.sig.ident.to_string(), None));
        visit::visit_trait_item_fn(self, method);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::MethodCall(call) => _ = self.calls.insert(call.method.to_string()),
            Expr::Path(path) if path.path.segments.len() > 1 => {
                self.calls.extend(path.path.segments.last().map(|last| last.ident.to_string()))
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The problems of a small library in which the core's `graph` holds `code`.
    fn problems_with(code: &str) -> Vec<String> {
        let src = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("lib.rs", "mod core; mod current;"),
            ("core/mod.rs", "mod abi; mod cpu; mod graph;"),
            ("core/abi.rs", "pub struct Tensor;"),
            ("core/cpu.rs", "use super::graph::*;"),
            ("core/graph.rs", code),
            ("current/mod.rs", "mod buffer;"),
            ("current/buffer.rs", "use crate::core::abi::Tensor; impl Tensor { pub fn storage(self) {} }"),
        ] {
            rggml_abi::write_if_changed(&src.path().join(file), text).unwrap();
        }
        problems(src.path()).unwrap().into_iter().collect()
    }

    #[test]
    fn each_broken_rule_is_named() {
        assert_eq!(
            problems_with("use crate::core::{abi::Tensor}; unsafe fn f(p: *const u8) { unsafe { *p }; }"),
            [""; 0]
        );
        for (code, problem) in [
            ("use crate::core::{abi::Tensor, cpu::Job};", "may not use core::cpu::Job"),
            ("fn f() { log!(super::cpu::isa()); }", "may not use core::cpu::isa"),
            ("use crate::current::buffer::Buffer;", "may not use current::buffer::Buffer"),
            ("use crate::front::abi::*;", "may not use front::abi"),
            ("fn f(tensor: Tensor) { tensor.storage(); }", "may not call storage"),
            ("const OLD: bool = cfg!(generation = \"classic\");", "only lib.rs"),
            ("fn peek(p: *const u8) -> u8 { unsafe { *p } }", "peek takes a raw pointer"),
        ] {
            let found = problems_with(code);
            assert!(found.len() == 1 && found[0].contains(problem), "{code}: {found:?}");
        }
    }
}
