//! Writes a function's shim, which reads each argument and calls the user's function.
//!
//! Most of the care here goes into spans. They decide where rustc points its errors, and how much
//! it compiles again after an edit.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::{Type, spanned::Spanned};

use super::{
    param::{Param, ParamRole},
    parsed::Function,
    primitive::Primitive,
};
use crate::runtime::TOOLRACK;

/// Writes the shim. Its tokens get the hygiene of the user's function, because rustc checks a
/// macro's own tokens again whenever an edit moves the macro's call. They therefore count as the
/// user's code, and must not trigger any lint.
pub fn shim(function: &Function) -> TokenStream {
    let ident = &function.signature.ident;
    let at = Span::call_site().resolved_at(ident.span());
    let toolrack = TOOLRACK.at(at);
    let unreadable = quote_spanned!(at=> SHIM_UNREADABLE);
    let (takes, values) = arguments(function, at, &unreadable, |ty| {
        let injected = injected(ty, at);
        quote_spanned!(at=> #injected::get(__state, __ctx))
    });
    let self_type = function.placement.self_type();
    let qualifier = self_type.map(|_| quote_spanned!(ident.span()=> __Domain::));
    let call = quote_spanned!(ident.span()=> #qualifier #ident(#(#values),*));
    let output = output(function, at);
    let running = if function.signature.is_async {
        // A future that is not `Send` is reported here.
        let future = quote_spanned!(ident.span()=> ::std::boxed::Box::new(#call));
        quote_spanned!(at=> from_future(#future, #output::into_output))
    } else {
        quote_spanned!(at=> from_result(#output::into_output(#call)))
    };
    let check = function
        .signature
        .output
        .as_ref()
        .map(|ty| check("ReturnTypeCheck", ty, at));
    // The shim's span covers the user's signature, so that rustc stores the positions of those
    // types relative to the shim. The span of its generics does too, or rustc would suggest adding
    // a misspelled type as a type parameter.
    let end = at.located_at(function.signature.end);
    let close = quote_spanned!(end=> >);
    let body = quote_spanned!(at=> #check #takes #toolrack::__private::shim_ok(#toolrack::__private::#running));
    let body = quote_spanned!(end=> { #body });
    quote_spanned! {at=>
        fn __shim<'call #close(
            __state: &'call #toolrack::__private::DomainState,
            __ctx: &'call #toolrack::Ctx,
            __args: &#toolrack::__private::ShimArguments<'_>,
        ) -> #toolrack::__private::ShimResult<'call> #body
    }
}

/// The statements that take the arguments, and then each parameter's value. `unreadable` names what
/// the shim returns for an argument that cannot be read, and `inject` writes a borrowed parameter's value.
pub fn arguments(
    function: &Function,
    at: Span,
    unreadable: &TokenStream,
    inject: impl Fn(&Type) -> TokenStream,
) -> (TokenStream, Vec<TokenStream>) {
    let toolrack = TOOLRACK.at(at);
    let argument = argument_trait(function, at);
    let mut takes = TokenStream::new();
    let mut values = Vec::new();
    let mut taken = 0;
    for Param { ty, role } in &function.params {
        if !matches!(role, ParamRole::Argument(_)) {
            values.push(inject(ty));
            continue;
        }
        let mut index = Literal::usize_unsuffixed(taken);
        index.set_span(at);
        taken += 1;
        let value = format_ident!("__argument_{}", values.len(), span = at);
        let check = check("ArgumentCheck", ty, at);
        takes.extend(quote_spanned! {at=>
            #check
            let ::core::option::Option::Some(#value) = <#ty as #argument>::take(__args, #index) else {
                return #toolrack::__private::#unreadable;
            };
        });
        values.push(value.into_token_stream());
    }
    (takes, values)
}

/// A statement that fails to compile, with its error at `ty`, if this type check refuses the type.
fn check(type_check: &str, ty: &Type, at: Span) -> TokenStream {
    let type_check = Ident::new(type_check, at);
    let check = Ident::new("check", at.located_at(ty.span()));
    let toolrack = TOOLRACK.at(at);
    quote_spanned!(at=> #toolrack::__private::#type_check::<#ty>::TYPE.#check();)
}

/// The path `<ty as InjectedParam>`. It names the domain by the entry's alias `__Domain`, since the
/// domain's own path may hold a token with the macro's hygiene.
pub fn injected(ty: &Type, at: Span) -> TokenStream {
    let toolrack = TOOLRACK.at(at);
    quote_spanned!(at=> <#ty as #toolrack::__private::InjectedParam<'_, __Domain, _>>)
}

pub fn argument_trait(function: &Function, at: Span) -> TokenStream {
    let toolrack = TOOLRACK.at(at);
    match function.options.input_schema {
        Some(_) => quote_spanned!(at=> #toolrack::__private::ArgumentWithoutSchema),
        None => quote_spanned!(at=> #toolrack::__private::Argument),
    }
}

/// The return type, as its output trait.
pub fn output(function: &Function, at: Span) -> TokenStream {
    let ty = match &function.signature.output {
        Some(ty) => ty.to_token_stream(),
        None => quote_spanned!(function.signature.ident.span()=> ()),
    };
    let toolrack = TOOLRACK.at(at);
    match function.kind {
        Primitive::Tool => quote_spanned!(at=> <#ty as #toolrack::ToolOutput>),
        Primitive::Prompt => quote_spanned!(at=> <#ty as #toolrack::PromptOutput>),
        Primitive::Resource => quote_spanned!(at=> <#ty as #toolrack::ResourceOutput>),
        Primitive::Event => quote_spanned!(at=> <#ty as #toolrack::__private::FilterOutput>),
    }
}
