//! `#[mcp_domain]`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Data, DeriveInput, Fields, LitStr, Result, ext::IdentExt};

use crate::{
    claims,
    docs::Docs,
    errors::{Errors, fail},
    lints, names,
    options::{GivenOption, KnownOption, Options},
    register,
    runtime::TOOLRACK,
    skills,
};

const OPTIONS: &[KnownOption] = &[
    ("name", r#"name = "orders""#),
    ("instructions", "instructions = INSTRUCTIONS"),
    ("skills", r#"skills = "skills""#),
];

/// The first segments of the server's own routes.
const RESERVED: &[&str] = &["mcp", "health", "metrics", "console"];

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(options, OPTIONS, &mut errors);
    let Some((input, fields)) = errors.record(parse(&item)) else {
        return quote!(#item #errors);
    };
    let ident = &input.ident;
    let name = options.read("name", &mut errors, GivenOption::string);
    let name = name.unwrap_or_else(|| {
        LitStr::new(&names::snake_case(&ident.unraw().to_string()), ident.span())
    });
    errors.record(check_name(&name));
    let instructions = options.read("instructions", &mut errors, GivenOption::text);
    let instructions = Docs::given_or(instructions.as_ref(), &input.attrs);
    let skills = options.read("skills", &mut errors, |given| {
        skills::embed(&given.string()?)
    });

    let allow = lints::allowed(&input.attrs);
    // Implemented even after a mistake, so that the domain's tools add no errors of their own.
    let registration = errors
        .is_empty()
        .then(|| registration(&input, &fields, &name, &instructions, skills));
    quote! {
        #item

        #allow
        const _: () = {
            impl #TOOLRACK::Domain for #ident {
                const NAME: &'static ::core::primitive::str = #name;
            }

            #registration
        };

        #errors
    }
}

fn parse(item: &TokenStream) -> Result<(DeriveInput, Fields)> {
    let parsed = syn::parse2::<DeriveInput>(item.clone());
    let Ok(
        input @ DeriveInput {
            data: Data::Struct(data),
            ..
        },
    ) = &parsed
    else {
        let message = "`#[mcp_domain]` goes on a struct, such as `struct Orders;`";
        return Err(syn::Error::new(Span::call_site(), message));
    };
    if !input.generics.params.is_empty() {
        return fail(
            &input.generics,
            "a domain cannot be generic, since the server builds it; name the types in its fields, or hold a `Box<dyn Trait>`",
        );
    }
    Ok((input.clone(), data.fields.clone()))
}

fn check_name(name: &LitStr) -> Result<()> {
    let text = name.value();
    if RESERVED.contains(&text.to_ascii_lowercase().as_str()) {
        return fail(
            name,
            format!(
                "`/{text}` is one of the server's own routes; give the domain another name, as in `#[mcp_domain(name = \"{text}_tools\")]`"
            ),
        );
    }
    names::check("domain", name)
}

fn registration(
    input: &DeriveInput,
    fields: &Fields,
    name: &LitStr,
    instructions: &Docs,
    skills: Option<TokenStream>,
) -> TokenStream {
    let skills = skills.unwrap_or_else(|| quote!(&[]));
    let ident = &input.ident;
    let source = register::source(ident.span());
    let without_settings = match fields {
        Fields::Unit => quote!(WithoutSettings(|| ::std::sync::Arc::new(#ident))),
        Fields::Named(_) | Fields::Unnamed(_) => quote!(ProvidedOnly),
    };
    let check = Ident::new("check", Span::call_site().located_at(ident.span()));
    let entry = register::entry(
        "DOMAINS",
        quote!(#TOOLRACK::__private::DomainEntry),
        quote! {
            #TOOLRACK::__private::DomainEntry {
                id: #TOOLRACK::__private::DomainId::of::<#ident>(#name),
                instructions: #instructions,
                source: #source,
                skills: #skills,
                build: || {
                    #TOOLRACK::__private::DomainCheck::<#ident>::TYPE.#check();
                    #TOOLRACK::__private::ConstructorOf::<#ident>(::core::marker::PhantomData)
                        .or(#TOOLRACK::__private::Constructor::#without_settings)
                },
            }
        },
    );
    let claim = claims::claim("domain", name);
    quote!(#entry #claim)
}
