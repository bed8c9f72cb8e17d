//! Exports functions under their release's names. The build script passes the release's facts in the environment.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::{format_ident, quote};
use rggml_codegen::signature::{c_type, family, lower, resolve, variants};
use std::collections::BTreeMap;
use std::env;
use syn::{Fields, FnArg, ItemFn, LitCStr, LitStr, ReturnType, parse_macro_input};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("the build script sets {name}"))
}

fn is_listed(list: &str, name: &str) -> bool {
    format!(" {} ", variable(list)).contains(&format!(" {name} "))
}

fn has(capability: &str) -> bool {
    is_listed("RGGML_CAPABILITIES", capability)
}

/// The attribute that gives an item its symbol, or if the release has none for it, lets the linker drop it.
fn linkage(name: &str, is_replaced: bool) -> Tokens {
    let (symbol, is_wanted) = (rename(name), name.starts_with("rggml_") || is_listed("RGGML_SYMBOLS", name));
    if is_wanted && !is_replaced { quote!(#[unsafe(export_name = #symbol)]) } else { quote!(#[allow(dead_code)]) }
}

fn rename(text: &str) -> String {
    rggml_codegen::rename(text, &variable("RGGML_OWN_PREFIX"), variable("RGGML_RENAMES").split(' '))
}

/// Makes a function callable from C under the release's spelling of its name.
///
/// Arguments are checked on the way in: NULL for a handle, or an enum out of range, is a broken contract.
/// A C++ exception passes through the function; a Rust panic aborts.
///
/// The function becomes `unsafe`: C's caller answers for the pointers that it passes.
///
/// - In a release that lacks the function it has no symbol, and the linker drops it.
/// - `#[export(instead)]`, in a front end, takes the symbol from the core's export of the same name.
/// - An argument that only some releases have takes a `cfg`, and may take `#[otherwise(VALUE)]`.
/// - A `Placement` argument is not C's to pass. It makes two functions, such as `ggml_add` and `ggml_add_inplace`.
#[proc_macro_attribute]
pub fn export(mode: TokenStream, item: TokenStream) -> TokenStream {
    each_variant(item, |name| (linkage(name, mode.is_empty() && is_listed("RGGML_REPLACED", name)), rename(name)))
}

/// Several [`macro@export`]s with one signature: `fn each(ARGUMENTS) -> RESULT;`, and then each one's `NAME { BODY }`.
#[proc_macro]
pub fn exports(input: TokenStream) -> TokenStream {
    let functions = parse_macro_input!(input with family);
    quote!(#(#functions)*).into()
}

/// Like [`macro@export`], for a function that C reaches through a table and not by name.
#[proc_macro_attribute]
pub fn callback(_: TokenStream, item: TokenStream) -> TokenStream {
    each_variant(item, |name| (quote!(), name.to_owned()))
}

/// `describe` gives a function's attributes, and its name in messages.
fn each_variant(item: TokenStream, describe: impl Fn(&str) -> (Tokens, String)) -> TokenStream {
    let expand = |function: ItemFn| {
        let (attributes, symbol) = describe(&function.sig.ident.to_string());
        attributes.into_iter().chain(callable_from_c(function, &symbol))
    };
    match variants(parse_macro_input!(item as ItemFn), &has) {
        Ok(functions) => Tokens::from_iter(functions.into_iter().flat_map(expand)).into(),
        Err(error) => error.into_compile_error().into(),
    }
}

fn callable_from_c(ItemFn { attrs, vis, sig, block }: ItemFn, symbol: &str) -> Tokens {
    let name = &sig.ident;
    let lowered = lower(&sig);
    let (inputs, output) = (&lowered.inputs, &lowered.output);
    let arguments = sig.inputs.iter().filter_map(|input| {
        let FnArg::Typed(argument) = input else { return None };
        let pattern = &argument.pat;
        let place = format!("{symbol}: {}", quote!(#pattern));
        Some(match c_type(&argument.ty) {
            Some(_) => quote!(crate::core::abi::argument(#pattern, #place)),
            None => quote!(#pattern),
        })
    });
    let mut call = quote!(#name(#(#arguments),*));
    if matches!(&sig.output, ReturnType::Type(_, ty) if c_type(ty).is_some()) {
        call = quote!(crate::core::abi::IntoC::into_c(#call));
    }
    quote! {
        #(#attrs)*
        #[allow(unused_imports, unused_unsafe, unreachable_code, non_snake_case)]
        #vis unsafe extern "C-unwind" fn #name(#inputs) #output {
            #[inline(always)]
            #sig #block
            crate::core::report::stop_panics(move || unsafe { #call })
        }
    }
}

/// Exports a variadic function, which stable Rust cannot define, as one jump to its C half in `src/core/capi/variadic.c`.
///
/// The signature is for the headers, and lists the arguments before the `...`.
#[proc_macro_attribute]
pub fn export_variadic(_: TokenStream, item: TokenStream) -> TokenStream {
    let ItemFn { attrs, vis, sig, .. } = parse_macro_input!(item as ItemFn);
    let name = &sig.ident;
    if !is_listed("RGGML_SYMBOLS", &name.to_string()) {
        return TokenStream::new();
    }
    let symbol = rename(&name.to_string());
    let c_half = rename(&format!("r{name}_variadic"));
    quote! {
        #(#attrs)*
        #[unsafe(export_name = #symbol)]
        #[unsafe(naked)]
        #vis unsafe extern "C-unwind" fn #name() {
            unsafe extern "C-unwind" {
                #[link_name = #c_half]
                fn c_half();
            }
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            core::arch::naked_asm!("jmp {}", sym c_half);
            #[cfg(any(target_arch = "arm", target_arch = "aarch64"))]
            core::arch::naked_asm!("b {}", sym c_half);
        }
    }
    .into()
}

/// A string or C string literal with upstream names spelt as the release spells them.
#[proc_macro]
pub fn renamed(input: TokenStream) -> TokenStream {
    if let Ok(literal) = syn::parse::<LitCStr>(input.clone()) {
        let text = std::ffi::CString::new(rename(&literal.value().to_string_lossy())).expect("renames hold no NUL");
        let literal = LitCStr::new(&text, literal.span());
        return quote!(#literal).into();
    }
    let text = rename(&parse_macro_input!(input as LitStr).value());
    quote!(#text).into()
}

/// Exports a variable under the release's spelling of its name.
#[proc_macro_attribute]
pub fn export_variable(_: TokenStream, item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as syn::ItemStatic);
    let linkage = linkage(&item.ident.to_string(), false);
    quote!(#linkage #[allow(non_upper_case_globals)] #item).into()
}

/// Lets code use a C struct without asking which of its fields the release has.
///
/// Each field `x` gets `x()`, `set_x()` and `HAS_X`. Where a field's `cfg` does not hold, `x()` gives the value in its
/// `#[otherwise(VALUE)]`, or else the default, and `set_x()` does nothing.
#[proc_macro_attribute]
pub fn accessors(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as syn::ItemStruct);
    let Fields::Named(fields) = &mut item.fields else { panic!("a C struct has named fields") };
    // A field that has one type or another is listed twice.
    let mut methods = BTreeMap::new();
    for mut field in std::mem::take(&mut fields.named) {
        let (is_present, otherwise) = resolve(&mut field.attrs, &has).unwrap_or_else(|error| panic!("{error}"));
        let (name, ty) = (field.ident.as_ref().expect("the field is named"), &field.ty);
        let setter = format_ident!("set_{}", name);
        let flag = format_ident!("HAS_{}", setter.to_string()[4..].to_uppercase());
        let absent = otherwise.map_or(quote!(Default::default()), |value| quote!(#value));
        let (get, set) = if is_present { (quote!(self.#name), quote!(self.#name = value)) } else { (absent, quote!()) };
        let method = quote! {
            pub const #flag: bool = #is_present;
            #[inline] pub fn #name(&self) -> #ty { #get }
            #[inline] pub const fn #setter(&mut self, value: #ty) { #set }
        };
        if is_present || !methods.contains_key(name) {
            methods.insert(name.clone(), method);
        }
        fields.named.extend(is_present.then_some(field));
    }
    let (name, methods) = (&item.ident, methods.values());
    quote!(#item #[allow(dead_code, unused_variables, clippy::wrong_self_convention)] impl #name { #(#methods)* })
        .into()
}
