//! What a C compiler makes of some headers, as bindgen tells it, in a form that can be compared.

use anyhow::{Result, anyhow};
use quote::ToTokens;
use rggml_codegen::Values;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use syn::visit::{self, Visit};
use syn::{Expr, FnArg, GenericArgument, Lit, PathArguments, ReturnType, Type};

/// Maps a subject, such as `function lm_ggml_add` or `field lm_ggml_tensor.ne`, to its description.
pub struct Facts(BTreeMap<String, String>);

impl Facts {
    /// The facts of `headers` in `folder`, and of what they include from there. Their names start with `prefix`.
    pub fn read(folder: &Path, headers: &[&str], prefix: &str) -> Result<Facts> {
        // Some releases' `ggml-opt.h` is C++ only in that it leaves out `struct`.
        let typedefs = ["ggml_context", "ggml_opt_params", "ggml_tensor"]
            .map(|name| format!("typedef struct {prefix}{name} {prefix}{name};\n"));
        let includes: String =
            typedefs.into_iter().chain(headers.iter().map(|name| format!("#include \"{name}\"\n"))).collect();
        let rust = bindgen::builder()
            .header_contents("facts.h", &includes)
            .clang_args(["-w", &format!("-I{}", folder.display())])
            .allowlist_file(r".*/(ggml[^/]*|gguf|k_quants|private)\.h")
            .default_enum_style(bindgen::EnumVariation::Rust { non_exhaustive: false })
            .generate_comments(false)
            .formatter(bindgen::Formatter::None)
            .generate()
            .map_err(|error| anyhow!("cannot read {} in {}: {error}", headers.join(", "), folder.display()))?;
        let file = syn::parse_file(&rust.to_string())?;
        let mut items = Items::default();
        items.visit_file(&file);
        Ok(items.facts())
    }

    pub fn get(&self, subject: &str) -> Option<&str> {
        self.0.get(subject).map(String::as_str)
    }

    /// The subjects of one kind, such as `function `, by name.
    fn of_kind(&self, kind: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(subject, text)| Some((subject.strip_prefix(kind)?, text.as_str())))
    }

    /// The functions and variables.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.of_kind("function ").chain(self.of_kind("variable ")).map(|(name, _)| name)
    }

    pub fn constants(&self) -> impl Iterator<Item = (&str, i64)> {
        self.of_kind("value ").filter_map(|(name, text)| Some((name, text.replace(' ', "").parse().ok()?)))
    }

    pub fn enums(&self) -> BTreeMap<String, Values> {
        let mut enums = BTreeMap::<String, Values>::new();
        for (path, number) in self.constants() {
            if let Some((owner, name)) = path.split_once("::") {
                enums.entry(owner.to_owned()).or_default().0.push((name.to_owned(), number as i32));
            }
        }
        enums.values_mut().for_each(|values| values.0.sort_by_key(|&(_, number)| number));
        enums
    }

    /// The bytes in each block format.
    pub fn block_sizes(&self) -> impl Iterator<Item = (&str, usize)> {
        self.of_kind("block ").filter_map(|(name, size)| Some((name, size.parse().ok()?)))
    }

    pub fn retain_functions(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|subject, _| subject.strip_prefix("function ").is_none_or(&keep));
    }

    /// The names of the functions, variables, types and macros that `ours` has no fact about.
    pub fn missing_from<'a>(&'a self, ours: &'a Facts) -> impl Iterator<Item = &'a str> {
        let missing = self.0.keys().filter(|subject| !ours.0.contains_key(*subject));
        missing.filter_map(|subject| Some(subject.split_once(' ')?.1)).filter(|name| !name.contains(['.', ':']))
    }

    pub fn shared_with(&self, other: &Facts) -> usize {
        self.0.keys().filter(|subject| other.0.contains_key(*subject)).count()
    }

    /// Where `ours` departs from these facts. Unless `need_all`, it may lack anything but the fields of its structs.
    pub fn differences(&self, ours: &Facts, need_all: bool) -> Vec<String> {
        let has_struct = |subject: &str| {
            let owner = subject.strip_prefix("field ").and_then(|path| path.split('.').next());
            owner.is_some_and(|owner| ours.0.contains_key(&format!("struct {owner}")))
        };
        let difference = |(subject, theirs): (&String, &String)| match ours.0.get(subject) {
            Some(our) if subject.starts_with("function ") && only_promises_more(our, theirs) => None,
            Some(our) => (our != theirs).then(|| format!("{subject}: ours is {our}, theirs is {theirs}")),
            None => (need_all || has_struct(subject)).then(|| format!("{subject}: we lack it; theirs is {theirs}")),
        };
        self.0.iter().filter_map(difference).collect()
    }
}

/// Whether two signatures are the same, except that ours has arguments that point to `const`.
fn only_promises_more(ours: &str, theirs: &str) -> bool {
    let [(ours, our_result), (theirs, their_result)] =
        [ours, theirs].map(|text| text.rsplit_once(')').unwrap_or_default());
    let [ours, theirs] = [ours, theirs].map(|arguments| Vec::from_iter(arguments.split(' ')));
    let agrees = |(our, their): (&&str, &&str)| our == their || our.replace("*const", "*mut") == *their;
    our_result == their_result && ours.len() == theirs.len() && ours.iter().zip(&theirs).all(agrees)
}

/// The parts of bindgen's output.
#[derive(Default)]
struct Items<'a> {
    aliases: BTreeMap<String, &'a Type>,
    structs: BTreeMap<String, &'a syn::Fields>,
    functions: Vec<&'a syn::Signature>,
    variables: Vec<&'a syn::ForeignItemStatic>,
    values: BTreeMap<String, String>,
    /// Each with the first name of its value, which may come later.
    second_names: Vec<(String, String)>,
    /// From bindgen's layout assertions, by labels such as `Size of X` and `Offset of field: X::y`.
    layout: HashMap<String, String>,
}

impl<'a> Visit<'a> for Items<'a> {
    fn visit_item_type(&mut self, item: &'a syn::ItemType) {
        self.aliases.insert(item.ident.to_string(), &item.ty);
    }

    fn visit_item_struct(&mut self, item: &'a syn::ItemStruct) {
        self.structs.insert(item.ident.to_string(), &item.fields);
    }

    fn visit_foreign_item_fn(&mut self, item: &'a syn::ForeignItemFn) {
        self.functions.push(&item.sig);
    }

    fn visit_foreign_item_static(&mut self, item: &'a syn::ForeignItemStatic) {
        self.variables.push(item);
    }

    /// A second name for an enum's value reads `impl ENUM { const NAME: ENUM = ENUM::FIRST; }`.
    fn visit_impl_item_const(&mut self, item: &'a syn::ImplItemConst) {
        self.second_names.push((format!("{}::{}", text(&item.ty), item.ident), text(&item.expr).replace(' ', "")));
    }

    fn visit_item_enum(&mut self, item: &'a syn::ItemEnum) {
        for variant in &item.variants {
            let value = variant.discriminant.as_ref().map(|(_, value)| value);
            self.values.insert(format!("{}::{}", item.ident, variant.ident), text(value));
        }
    }

    fn visit_item_const(&mut self, item: &'a syn::ItemConst) {
        match item.ident == "_" {
            true => visit::visit_item_const(self, item),
            false => _ = self.values.insert(item.ident.to_string(), text(&item.expr)),
        }
    }

    /// An assertion reads `["LABEL"][size_of::<X>() - 16usize]`.
    fn visit_expr_index(&mut self, assertion: &'a syn::ExprIndex) {
        if let (Expr::Array(labels), Expr::Binary(difference)) = (&*assertion.expr, &*assertion.index)
            && let Some(Expr::Lit(syn::ExprLit { lit: Lit::Str(label), .. })) = labels.elems.first()
        {
            self.layout.insert(label.value(), text(&difference.right).replace("usize", ""));
        }
    }
}

impl Items<'_> {
    fn facts(&self) -> Facts {
        let mut facts = BTreeMap::new();
        facts.extend(self.values.iter().map(|(name, value)| (format!("value {name}"), value.clone())));
        for (name, first) in &self.second_names {
            facts.extend(self.values.get(first).map(|value| (format!("value {name}"), value.clone())));
        }
        for (name, ty) in self.aliases.iter().filter(|(name, _)| is_ggml(name)) {
            facts.insert(format!("typedef {name}"), self.spell(ty));
        }
        for signature in &self.functions {
            let arguments = signature.inputs.iter().filter_map(|input| match input {
                FnArg::Typed(argument) => Some(&*argument.ty),
                FnArg::Receiver(_) => None,
            });
            let spelling = self.spell_function(arguments, signature.variadic.is_some(), &signature.output);
            facts.insert(format!("function {}", signature.ident), spelling);
        }
        facts.extend(self.variables.iter().map(|item| (format!("variable {}", item.ident), self.spell(&item.ty))));
        for name in self.structs.keys().filter(|name| name.starts_with("block_") && !name.contains("__bindgen")) {
            facts.extend(
                self.layout.get(&format!("Size of {name}")).map(|size| (format!("block {name}"), size.clone())),
            );
        }
        for name in self.structs.keys().filter(|name| is_ggml(name) && !name.contains("__bindgen")) {
            // An opaque struct has no layout.
            if let (Some(size), Some(align)) =
                (self.layout.get(&format!("Size of {name}")), self.layout.get(&format!("Alignment of {name}")))
            {
                facts.insert(format!("struct {name}"), format!("{size} bytes, aligned to {align}"));
                self.add_fields(name, name, &mut facts);
            }
        }
        Facts(facts)
    }

    /// A struct within a struct counts by its fields, because C may leave it without a name and Rust may not.
    fn add_fields(&self, name: &str, path: &str, facts: &mut BTreeMap<String, String>) {
        for field in self.structs[name] {
            let field_name = text(&field.ident);
            let Some(offset) = self.layout.get(&format!("Offset of field: {name}::{field_name}")) else { continue };
            let path = format!("{path}.{field_name}");
            let mut ty = self.spell(&field.ty);
            if self.structs.contains_key(&ty) {
                self.add_fields(&ty, &path, facts);
                ty = "a struct".into();
            }
            facts.insert(format!("field {path}"), format!("{ty} at {offset}"));
        }
    }

    /// A type without its typedefs and argument names.
    fn spell(&self, ty: &Type) -> String {
        match ty {
            Type::Ptr(pointer) => {
                format!(
                    "*{} {}",
                    if pointer.const_token.is_some() { "const" } else { "mut" },
                    self.spell(&pointer.elem)
                )
            }
            Type::Array(array) => format!("[{}; {}]", self.spell(&array.elem), text(&array.len)),
            Type::BareFn(function) => {
                let arguments = function.inputs.iter().map(|input| &input.ty);
                self.spell_function(arguments, function.variadic.is_some(), &function.output)
            }
            Type::Path(path) if !path.path.segments.is_empty() => {
                let last = &path.path.segments[path.path.segments.len() - 1];
                if let PathArguments::AngleBracketed(option) = &last.arguments
                    && let Some(GenericArgument::Type(inner)) = option.args.first()
                {
                    return self.spell(inner);
                }
                match last.ident.to_string().as_str() {
                    "c_int" => "i32".into(),
                    "c_uint" => "u32".into(),
                    // Our row quantisers take their blocks as bytes.
                    name if name.starts_with("block_") => "c_void".into(),
                    name => self.aliases.get(name).map_or(name.to_owned(), |ty| self.spell(ty)),
                }
            }
            other => text(other),
        }
    }

    fn spell_function<'t>(
        &self,
        inputs: impl Iterator<Item = &'t Type>,
        variadic: bool,
        output: &ReturnType,
    ) -> String {
        let inputs: Vec<_> = inputs.map(|ty| self.spell(ty)).chain(variadic.then(|| "...".into())).collect();
        match output {
            // bindgen sees only some of the ways to say that a function doesn't return.
            ReturnType::Type(_, ty) if !matches!(**ty, Type::Never(_)) => {
                format!("fn({}) -> {}", inputs.join(", "), self.spell(ty))
            }
            _ => format!("fn({})", inputs.join(", ")),
        }
    }
}

fn is_ggml(name: &str) -> bool {
    name.contains("ggml_") || name.contains("gguf_") || crate::source::is_c_name(name)
}

fn text(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(theirs: &str, ours: &str) -> Vec<String> {
        let [theirs, ours] = [theirs, ours].map(|text| {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("ggml.h"), text).unwrap();
            Facts::read(folder.path(), &["ggml.h"], "").unwrap()
        });
        theirs.differences(&ours, true)
    }

    #[test]
    fn spelling_is_no_difference() {
        let theirs = "typedef int *pointer; void ggml_f(pointer a); struct ggml_s { struct { float x; } inner; };";
        let ours = "void ggml_f(int *b); struct ggml_inner { float x; }; struct ggml_s { struct ggml_inner inner; };";
        assert_eq!(differences(theirs, ours), [""; 0]);
    }

    #[test]
    fn each_kind_of_difference_is_found() {
        for (theirs, ours, subject) in [
            ("void ggml_f(const int *);", "void ggml_f(int *);", "function ggml_f"),
            ("void ggml_f(int, ...);", "void ggml_f(int);", "function ggml_f"),
            ("void ggml_f(void);", "", "function ggml_f"),
            ("struct ggml_s { int a, b; };", "struct ggml_s { int b, a; };", "field ggml_s.a"),
            ("struct ggml_s { int a; };", "struct ggml_s { int a, b; };", "struct ggml_s"),
            ("struct ggml_s { void (*f)(int); };", "struct ggml_s { void (*f)(long); };", "field ggml_s.f"),
            ("enum ggml_e { A, B };", "enum ggml_e { B, A };", "value ggml_e::A"),
            ("enum ggml_e { A, B = 0 };", "enum ggml_e { A };", "value ggml_e::B"),
            ("#define GGML_N 1", "#define GGML_N 2", "value GGML_N"),
        ] {
            let found = differences(theirs, ours);
            assert!(found.first().is_some_and(|first| first.starts_with(subject)), "{theirs} and {ours}: {found:?}");
        }
    }
}
