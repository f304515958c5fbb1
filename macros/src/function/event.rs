//! What is particular to `#[mcp_event]`: its rules, and a shim that is given a payload instead of a call.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Type;

use super::{
    param::ParamRole,
    parsed::Function,
    shim::{arguments, output},
};
use crate::{errors::Errors, runtime::TOOLRACK};

pub fn check(function: &Function, errors: &mut Errors) {
    let ident = &function.signature.ident;
    if function.signature.is_async {
        errors.add(
            ident,
            "an event's function runs for each subscriber and each event, so it cannot wait; remove `async`, and put what it needs in the payload",
        );
    }
    let first = function.params.get(payload_index(function));
    let is_reported = first.is_some_and(|it| matches!(it.role, ParamRole::Invalid));
    if payload(function).is_none() && !is_reported {
        errors.add(
            ident,
            "an event's first parameter is its payload; take it by reference, as in `event: &Shipped`",
        );
    }
}

fn payload_index(function: &Function) -> usize {
    usize::from(function.signature.has_receiver)
}

fn payload(function: &Function) -> Option<&Type> {
    let mut ty = &function.params.get(payload_index(function))?.ty;
    loop {
        ty = match ty {
            Type::Group(group) => &group.elem,
            Type::Paren(paren) => &paren.elem,
            Type::Reference(reference) => return Some(&reference.elem),
            _ => return None,
        };
    }
}

/// The entry's variant of `FunctionKind`.
pub fn kind(function: &Function) -> TokenStream {
    let payload = payload(function);
    quote!(Event { payload: <#payload as #TOOLRACK::__private::EventPayload>::TYPE, filter: __filter })
}

pub fn shim(function: &Function) -> TokenStream {
    let ident = &function.signature.ident;
    let at = Span::call_site().resolved_at(ident.span());
    let toolrack = TOOLRACK.at(at);
    let private = quote_spanned!(at=> #toolrack::__private);
    let unreadable = quote_spanned!(at=> FILTER_UNREADABLE);
    let (takes, mut values) = arguments(
        function,
        at,
        &unreadable,
        |ty| quote_spanned!(at=> <#ty as #private::EventParam<'_, __Domain, _>>::get(__state, __caller)),
    );
    let payload = payload(function);
    values[payload_index(function)] =
        quote_spanned!(at=> <#payload as #private::EventPayload>::of(__payload)?);
    let self_type = function.placement.self_type();
    let qualifier = self_type.map(|_| quote_spanned!(ident.span()=> __Domain::));
    let output = output(function, at);
    let filter = quote_spanned! {at=>
        fn __filter(
            __state: &#private::DomainState,
            __caller: &#toolrack::Caller,
            __payload: ::core::option::Option<&#private::AnyPayload>,
            __args: &#private::ShimArguments<'_>,
        ) -> ::core::option::Option<::core::primitive::bool> {
            #takes
            #output::into_answer(#qualifier #ident(#(#values),*))
        }
    };
    quote! {
        use #TOOLRACK::__private::EVENT_SHIM as __shim;
        #filter
    }
}
