//! `#[derive(ExpectedError)]`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Attribute, Data, DeriveInput, Fields, ext::IdentExt, spanned::Spanned};

use crate::{
    errors::Errors,
    names,
    options::{GivenOption, KnownOption, Options},
    register,
    runtime::TOOLRACK,
};

const OPTIONS: &[KnownOption] = &[
    ("code", r#"code = "NOT_FOUND""#),
    ("hint", r#"hint = "Call list_orders.""#),
    ("transparent", "transparent"),
];

pub fn expand(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let ident = &input.ident;
    if !input.generics.params.is_empty() {
        errors.add(
            &input.generics,
            "`?` finds an expected error by its type, so that cannot be generic; name the types in its fields",
        );
    }
    let arms: Vec<_> = match &input.data {
        Data::Struct(data) => Vec::from_iter(arm(
            quote!(Self),
            ident,
            &input.attrs,
            &data.fields,
            &mut errors,
        )),
        Data::Enum(data) => {
            if let Some(attr) = input
                .attrs
                .iter()
                .find(|attr| attr.path().is_ident("expected"))
            {
                errors.add(
                    attr,
                    "put `#[expected]` on each variant that the model should read",
                );
            }
            let arms = data.variants.iter().filter_map(|variant| {
                let name = &variant.ident;
                arm(
                    quote!(Self::#name),
                    name,
                    &variant.attrs,
                    &variant.fields,
                    &mut errors,
                )
            });
            arms.collect()
        }
        Data::Union(_) => Vec::new(),
    };
    if arms.is_empty() && errors.is_empty() {
        errors.add(
            ident,
            "no case of this error is expected; put `#[expected]` on those that the model should read",
        );
    }
    if !errors.is_empty() {
        return quote!(#errors);
    }

    let entry = register::entry(
        "EXPECTED_ERRORS",
        quote!(#TOOLRACK::__private::ClassifyFn),
        quote!(#TOOLRACK::__private::classify::<#ident>),
    );
    quote! {
        const _: () = {
            #[automatically_derived]
            impl #TOOLRACK::ExpectedError for #ident {
                fn expected(&self) -> ::core::option::Option<#TOOLRACK::ToolError> {
                    match self {
                        #(#arms,)*
                        _ => ::core::option::Option::None,
                    }
                }
            }

            #entry
        };
    }
}

/// The `match` arm of one case, if it is marked `#[expected]`.
fn arm(
    path: TokenStream,
    name: &Ident,
    attrs: &[Attribute],
    fields: &Fields,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let options = Options::of_attributes(attrs, "expected", OPTIONS, errors)?;
    if options.read("transparent", errors, GivenOption::flag) == Some(true) {
        if let Some(other) = options.get("code").or(options.get("hint")) {
            errors.add(other, "a `transparent` case takes its code and hint from the error inside it; remove this");
        }
        let (Some(member), 1) = (fields.members().next(), fields.len()) else {
            errors.add(
                name,
                "a `transparent` case has exactly one field: the error that decides",
            );
            return None;
        };
        let ty = &fields.iter().next()?.ty;
        let toolrack = TOOLRACK.at(ty.span());
        let expected = quote_spanned!(ty.span()=> <#ty as #toolrack::ExpectedError>::expected);
        return Some(quote!(#path { #member: __inner } => #expected(__inner)));
    }

    let code = options.read("code", errors, |given| {
        given.string_of("capital letters, digits and `_`", |code| {
            code.chars()
                .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
        })
    });
    let code = code.map_or_else(
        || names::snake_case(&name.unraw().to_string()).to_uppercase(),
        |code| code.value(),
    );
    let hint = options
        .read("hint", errors, GivenOption::string)
        .into_iter();
    Some(quote! {
        #path { .. } => ::core::option::Option::Some(
            #TOOLRACK::ToolError::new(#code, ::std::string::ToString::to_string(self))
                #(.with_hint(#hint))*
        )
    })
}
