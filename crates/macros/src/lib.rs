//! Exports functions under their release's names. The build script passes the release's facts in the environment.

use proc_macro::TokenStream;
use quote::quote;
use rggml_codegen::signature::{c_type, lower, specialize};
use std::env;
use syn::{FnArg, ItemFn, LitCStr, LitStr, ReturnType, parse_macro_input};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("the build script sets {name}"))
}

fn is_listed(list: &str, name: &str) -> bool {
    variable(list).split(' ').any(|listed| listed == name)
}

fn rename(text: &str) -> String {
    rggml_codegen::rename(text, &variable("RGGML_OWN_PREFIX"), variable("RGGML_RENAMES").split(' '))
}

/// Makes a function callable from C under the release's spelling of its name.
///
/// Arguments are checked on the way in: NULL for a handle, or an enum out of range, is a broken contract.
/// A C++ exception passes through the function; a Rust panic aborts.
///
/// In a release that lacks the function it has no symbol, and the linker drops it.
/// `#[export(instead)]` takes the symbol from the plain export of the same name.
/// An argument that only some releases have takes a `cfg`, and may take `#[otherwise(VALUE)]`.
#[proc_macro_attribute]
pub fn export(mode: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    let (name, symbol) = (function.sig.ident.to_string(), rename(&function.sig.ident.to_string()));
    let is_replaced = mode.is_empty() && is_listed("RGGML_REPLACED", &name);
    let mut output = TokenStream::from(match is_replaced || is_listed("RGGML_LACKS", &name) {
        true => quote!(#[allow(dead_code)]),
        false => quote!(#[unsafe(export_name = #symbol)]),
    });
    output.extend(callable_from_c(function, &symbol));
    output
}

/// Like [`macro@export`], for a function that C reaches through a table and not by name.
#[proc_macro_attribute]
pub fn callback(_: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    let name = function.sig.ident.to_string();
    callable_from_c(function, &name)
}

fn callable_from_c(mut function: ItemFn, symbol: &str) -> TokenStream {
    if let Err(error) = specialize(&mut function, &|capability| is_listed("RGGML_CAPABILITIES", capability)) {
        return error.into_compile_error().into();
    }
    let ItemFn { attrs, vis, sig, block } = function;
    let name = &sig.ident;
    let lowered = lower(&sig);
    let (inputs, output) = (&lowered.inputs, &lowered.output);
    let arguments = sig.inputs.iter().filter_map(|input| {
        let FnArg::Typed(argument) = input else { return None };
        let pattern = &argument.pat;
        let place = format!("{symbol}: {}", quote!(#pattern));
        Some(match c_type(&argument.ty) {
            Some(_) => quote!(crate::abi::argument(#pattern, #place)),
            None => quote!(#pattern),
        })
    });
    let mut call = quote!(#name(#(#arguments),*));
    if matches!(&sig.output, ReturnType::Type(_, ty) if c_type(ty).is_some()) {
        call = quote!(crate::abi::IntoC::into_c(#call));
    }
    quote! {
        #(#attrs)*
        #[allow(unused_imports, unused_unsafe, unreachable_code, non_snake_case)]
        #vis unsafe extern "C-unwind" fn #name(#inputs) #output {
            #[inline(always)]
            #sig #block
            crate::report::stop_panics(move || unsafe { #call })
        }
    }
    .into()
}

/// Exports a variadic function, which stable Rust cannot define, as one jump to its C half in `src/capi/variadic.c`.
///
/// The signature is for the headers, and lists the arguments before the `...`.
#[proc_macro_attribute]
pub fn export_variadic(_: TokenStream, item: TokenStream) -> TokenStream {
    let ItemFn { attrs, vis, sig, .. } = parse_macro_input!(item as ItemFn);
    let name = &sig.ident;
    if is_listed("RGGML_LACKS", &name.to_string()) {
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
    let symbol = rename(&item.ident.to_string());
    quote!(#[unsafe(export_name = #symbol)] #[allow(non_upper_case_globals)] #item).into()
}
