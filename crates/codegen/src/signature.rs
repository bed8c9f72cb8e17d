//! The C signature of an exported function.
//!
//! Exports are written with the library's own types. The attribute and the header generator both lower them here.

use crate::capabilities::is_active;
use crate::enums::CHECKED;
use std::fs;
use std::path::Path;
use syn::parse::ParseStream;
use syn::{
    Attribute, Expr, FnArg, GenericArgument, Ident, Item, ItemFn, PathArguments, ReturnType, Signature, Type,
    parse_quote,
};

/// Types that are checked on the way in, and what C sees. `Option` of a pointer admits NULL.
const CONVERTED: &[(&str, &str)] = &[
    ("Type", "ggml_type"),
    ("Text", "*const c_char"),
    ("Outcome", "ggml_status"),
    ("Count", "CCount"),
    ("Length", "CLength"),
    ("TensorAllocator", "ggml_tallocr_t"),
    ("Tensor", "*mut ggml_tensor"),
    ("ConstTensor", "*const ggml_tensor"),
    ("Context", "*mut ggml_context"),
    ("ConstContext", "*const ggml_context"),
    ("Graph", "*mut ggml_cgraph"),
    ("ConstGraph", "*const ggml_cgraph"),
    ("BufferType", "ggml_backend_buffer_type_t"),
    ("Buffer", "ggml_backend_buffer_t"),
    ("Backend", "ggml_backend_t"),
    ("Device", "ggml_backend_dev_t"),
    ("Registration", "ggml_backend_reg_t"),
    ("ThreadPool", "*mut ggml_threadpool"),
    ("Event", "ggml_backend_event_t"),
    ("Dataset", "ggml_opt_dataset_t"),
    ("Trainer", "ggml_opt_context_t"),
    ("Tally", "ggml_opt_result_t"),
    ("Sched", "ggml_backend_sched_t"),
];

/// The C type behind `ty`, or `None` if it crosses as it is.
pub fn c_type(ty: &Type) -> Option<Type> {
    match ty {
        Type::Group(group) => c_type(&group.elem),
        Type::Reference(reference) => {
            let target = &reference.elem;
            Some(if reference.mutability.is_some() { parse_quote!(*mut #target) } else { parse_quote!(*const #target) })
        }
        Type::Path(path) => {
            let last = path.path.segments.last()?;
            if let PathArguments::AngleBracketed(arguments) = &last.arguments
                && let Some(GenericArgument::Type(inner)) = arguments.args.first()
            {
                return if last.ident == "Option" { c_type(inner) } else { None };
            }
            let enums = CHECKED.iter().map(|&(rust_name, c_name, _)| (rust_name, c_name));
            let (_, c_name) = CONVERTED.iter().copied().chain(enums).find(|(rust_name, _)| last.ident == rust_name)?;
            syn::parse_str(c_name).ok()
        }
        _ => None,
    }
}

/// `signature` with every converted type replaced by its C type.
pub fn lower(signature: &Signature) -> Signature {
    let mut lowered = signature.clone();
    let arguments = lowered.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(argument) => Some(&mut argument.ty),
        FnArg::Receiver(_) => None,
    });
    let output = match &mut lowered.output {
        ReturnType::Type(_, ty) => Some(ty),
        ReturnType::Default => None,
    };
    for ty in arguments.chain(output) {
        if let Some(c_type) = c_type(ty) {
            **ty = c_type;
        }
    }
    lowered
}

/// Removes a `cfg` and an `#[otherwise(VALUE)]`. Gives whether the first holds, and the value.
pub fn resolve(attributes: &mut Vec<Attribute>, has: &dyn Fn(&str) -> bool) -> syn::Result<(bool, Option<Expr>)> {
    let otherwise = attributes.extract_if(.., |attribute| attribute.path().is_ident("otherwise")).last();
    Ok((is_active(attributes, has)?, otherwise.map(|attribute| attribute.parse_args()).transpose()?))
}

/// The C functions that `function` stands for in one release: itself, and if it takes a `Placement`, its twin in place.
///
/// An argument whose `cfg` does not hold is dropped. With `#[otherwise(VALUE)]`, it becomes a variable with that value.
pub fn variants(mut function: ItemFn, has: &dyn Fn(&str) -> bool) -> syn::Result<Vec<ItemFn>> {
    let mut placement = None;
    for mut input in std::mem::take(&mut function.sig.inputs) {
        let FnArg::Typed(argument) = &mut input else { continue };
        let is_placement = matches!(&*argument.ty, Type::Path(ty) if ty.path.is_ident("Placement"));
        match resolve(&mut argument.attrs, has)? {
            _ if is_placement => placement = Some(input),
            (true, _) => function.sig.inputs.push(input),
            (false, Some(value)) => function.block.stmts.insert(0, parse_quote!(let #argument = #value;)),
            (false, None) => {}
        }
    }
    let Some(placement) = placement else { return Ok(vec![function]) };
    let (name, mut twin) = (function.sig.ident.to_string(), function.clone());
    let twin_name = name.strip_suffix("_f32").map_or(format!("{name}_inplace"), |stem| format!("{stem}_inplace_f32"));
    twin.sig.ident = Ident::new(&twin_name, function.sig.ident.span());
    let doc = format!(" `{name}`, writing over `a`.");
    twin.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
    twin.attrs.push(parse_quote!(#[doc = #doc]));
    function.block.stmts.insert(0, parse_quote!(let #placement = Placement::New;));
    twin.block.stmts.insert(0, parse_quote!(let #placement = Placement::InPlace;));
    Ok(vec![function, twin])
}

/// The functions that a call of `exports!` stands for.
pub fn family(input: ParseStream) -> syn::Result<Vec<ItemFn>> {
    let (syn::ForeignItemFn { sig, .. }, mut functions) = (input.parse()?, Vec::new());
    while !input.is_empty() {
        let (docs, ident, body) = (input.call(Attribute::parse_outer)?, input.parse()?, input.parse::<syn::Block>()?);
        let sig = Signature { ident, ..sig.clone() };
        functions.push(parse_quote!(#(#docs)* #[export] pub #sig #body));
    }
    Ok(functions)
}

pub fn is_replacement(function: &ItemFn) -> bool {
    function.attrs.iter().any(|it| it.path().is_ident("export") && it.meta.require_list().is_ok())
}

/// The names of the `#[export(instead)]` functions under `path`, and in the files that are mounted there.
pub fn replacements(path: &Path, has: &dyn Fn(&str) -> bool) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let mut names = Vec::new();
    let may_have_some = |text: &String| text.contains("#[export(instead)]") || text.contains("#[path = ");
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            names.extend(replacements(&entry?.path(), has)?);
        }
    } else if let Some(text) = fs::read_to_string(path).ok().filter(may_have_some) {
        for item in syn::parse_file(&text).map_err(|error| format!("{}: {error}", path.display()))?.items {
            if let Item::Mod(module) = &item
                && let Some(file) = module.attrs.iter().find_map(mounted_file)
            {
                names.extend(replacements(&path.with_file_name(file), has)?);
            } else if let Item::Fn(mut function) = item
                && is_replacement(&function)
                && is_active(&mut function.attrs, has)?
            {
                names.extend(variants(function, has)?.iter().map(|variant| variant.sig.ident.to_string()));
            }
        }
    }
    Ok(names)
}

/// The file in a `#[path = "..."]`.
fn mounted_file(attribute: &Attribute) -> Option<String> {
    match &attribute.meta.require_name_value().ok().filter(|it| it.path.is_ident("path"))?.value {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(file), .. }) => Some(file.value()),
        _ => None,
    }
}
