//! The C signature of an exported function.
//!
//! Exports are written with the library's own types. The attribute and the header generator both lower them here.

use crate::capabilities::is_active;
use crate::enums::CHECKED;
use syn::{Expr, FnArg, GenericArgument, ItemFn, PathArguments, ReturnType, Signature, Type, parse_quote};

/// Types that are checked on the way in, and what C sees. `Option` of a pointer admits NULL.
const CONVERTED: &[(&str, &str)] = &[
    ("Type", "ggml_type"),
    ("Text", "*const c_char"),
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

/// Drops the arguments whose `cfg` does not hold. One with `#[otherwise(VALUE)]` becomes a variable with that value.
pub fn specialize(function: &mut ItemFn, has: &dyn Fn(&str) -> bool) -> syn::Result<()> {
    for mut input in std::mem::take(&mut function.sig.inputs) {
        let FnArg::Typed(argument) = &mut input else { continue };
        let otherwise = argument.attrs.extract_if(.., |attribute| attribute.path().is_ident("otherwise")).last();
        if is_active(&mut argument.attrs, has)? {
            function.sig.inputs.push(input);
        } else if let Some(otherwise) = otherwise {
            let value: Expr = otherwise.parse_args()?;
            function.block.stmts.insert(0, parse_quote!(let #argument = #value;));
        }
    }
    Ok(())
}
