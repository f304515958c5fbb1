//! Writes a function's entry, around its [`shim`].
//!
//! Users pay for every token here once for each tool, so this is data wherever it can be, and
//! nothing in it is generic. `emit.snap` shows the result.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Path, Type, ext::IdentExt, spanned::Spanned};

use super::{
    arg::{ArgOptions, OptionValue},
    domain::DomainType,
    event,
    options::Timeout,
    param::{Param, ParamRole},
    parsed::Function,
    primitive::Primitive,
    shim::{argument_trait, injected, output, shim},
};
use crate::{claims, lints, names, register, runtime::TOOLRACK};

pub fn registration(function: &Function) -> TokenStream {
    let Function {
        name,
        docs,
        signature,
        options,
        ..
    } = function;
    let domain = &options.domain;
    let title = optional(options.title.as_ref());
    let source = register::source(signature.ident.span());
    let kind = kind(function);
    let is_event = function.kind == Primitive::Event;
    let params = function
        .params
        .iter()
        .filter_map(|param| param_entry(function, param));
    // The domain's state needs no preparing, and to leave the receiver out is quicker to compile.
    let prepare_fns: Vec<_> = function
        .params
        .iter()
        .skip(usize::from(signature.has_receiver))
        .filter(|param| matches!(param.role, ParamRole::Injected) && !is_event)
        .map(|param| injected(&param.ty, Span::call_site()))
        .collect();
    let is_method = function.placement.self_type().is_some();
    let alias = (is_method || is_event || !prepare_fns.is_empty())
        .then(|| quote!(type __Domain = #domain;));
    let domain_check = domain.as_ref().and_then(DomainType::existence_check);
    let options = function_options(function);
    let entry = register::entry(
        "FUNCTIONS",
        quote!(#TOOLRACK::__private::FunctionEntry),
        quote! {
            #TOOLRACK::__private::FunctionEntry {
                name: #name,
                title: #title,
                description: #docs,
                domain: <#domain as #TOOLRACK::Domain>::DOMAIN_ID,
                source: #source,
                kind: #kind,
                params: &[#(#params),*],
                prepare_fns: &[#(#prepare_fns::PREPARE),*],
                options: #options,
                shim: __shim,
            }
        },
    );
    let of_params = signature.inputs.iter().flat_map(|input| &input.attrs);
    let allow = lints::allowed(signature.attrs.iter().chain(of_params));
    let shim = if is_event {
        event::shim(function)
    } else {
        shim(function)
    };
    let noun = function.kind.noun();
    let claim = claims::claim(noun, name);
    let constant = if is_method {
        // A constant in an `impl` needs a name of its own.
        let method = signature.ident.unraw();
        let name = names::identifier(noun, &name.value());
        format_ident!("__{method}_as_{noun}_{name}", span = Span::call_site()).into_token_stream()
    } else {
        quote!(_)
    };
    quote! {
        #allow
        const #constant: () = {
            #alias
            #domain_check
            #entry
            #shim
            #claim
        };
    }
}

fn kind(function: &Function) -> TokenStream {
    let output = output(function, Span::call_site());
    let variant = match function.kind {
        Primitive::Tool => quote!(Tool { output: #output::SCHEMA, extension: #output::EXTENSION }),
        Primitive::Prompt => quote!(Prompt),
        Primitive::Event => event::kind(function),
        Primitive::Resource => {
            let uri = function.options.uri.as_ref().map(|uri| &uri.text);
            let mime_type = match &function.options.mime_type {
                Some(mime_type) => mime_type.to_token_stream(),
                None => quote!(#output::MIME_TYPE),
            };
            quote!(Resource { uri: #uri, mime_type: #mime_type })
        }
    };
    quote!(#TOOLRACK::__private::FunctionKind::#variant)
}

/// The field that holds the options which a run-time tool has too, if any of them is given.
fn tool_options(function: &Function) -> Option<TokenStream> {
    let options = &function.options;
    let mut fields = Vec::new();
    for (name, value) in &options.hints {
        let name = Ident::new(name, Span::call_site());
        fields.push(quote!(#name: ::core::option::Option::Some(#value)));
    }
    for name in &options.task_flags {
        let name = Ident::new(name, Span::call_site());
        fields.push(quote!(#name: true));
    }
    if let Some(unlisted) = options.unlisted {
        fields.push(quote!(unlisted: #unlisted));
    }
    if let Some(option) = &options.fields {
        let output = output(function, Span::call_site());
        let check = quote_spanned! {option.span()=>
            ::core::assert!(
                #output::SCHEMA.is_some(),
                "`fields` chooses among the keys of a typed result; return `Json<T>`, `Page<T>` or `CursorPage<T>`"
            )
        };
        fields.push(quote!(fields: { #check; true }));
    }
    if let Some(Timeout::Fixed(duration)) = &options.timeout {
        let millis = Literal::u128_unsuffixed(duration.as_millis());
        let duration = quote!(::core::time::Duration::from_millis(#millis));
        fields.push(quote!(timeout: ::core::option::Option::Some(#duration)));
    }
    if let Some(limit) = &options.concurrency {
        fields.push(quote!(concurrency: ::core::option::Option::Some(#limit)));
    }
    if let Some(limit) = &options.max_result {
        fields.push(quote!(max_result: ::core::option::Option::Some(#limit)));
    }
    let tool = quote!(#TOOLRACK::__private::ToolOptions);
    (!fields.is_empty()).then(|| quote!(tool: #tool { #(#fields,)* ..#tool::DEFAULT }))
}

fn function_options(function: &Function) -> TokenStream {
    let options = &function.options;
    let domain = &options.domain;
    let mut fields = options.app.clone();
    fields.extend(tool_options(function));
    if let examples @ [_, ..] = &options.examples[..] {
        fields.push(quote!(examples: &[#(#examples),*]));
    }
    if let Some(note) = &options.deprecated {
        fields.push(quote!(deprecated: ::core::option::Option::Some(#note)));
    }
    if let Some(settings) = &options.requires {
        fields.push(quote!(requires: &[#(#settings),*]));
    }
    if let Some(path) = &options.enabled {
        let call = call_with_state(path, domain, quote!());
        let toolrack = TOOLRACK.at(path.span());
        let reason =
            quote_spanned!(path.span()=> #toolrack::__private::EnabledOutput::into_reason(#call));
        fields.push(quote!(enabled: ::core::option::Option::Some(|__state| #reason)));
    }
    if let Some(scope) = &options.scope {
        fields.push(quote!(scope: ::core::option::Option::Some(#scope)));
    }
    if let Some(Timeout::FromState(path)) = &options.timeout {
        let call = call_with_state(path, domain, quote!());
        fields.push(quote!(timeout_from_state: ::core::option::Option::Some(|__state| #call)));
    }
    if !function.signature.is_async {
        fields.push(quote!(is_blocking: true));
    }
    if let Some(path) = &options.input_schema {
        fields.push(quote!(input_schema: ::core::option::Option::Some(#path)));
    }
    if let Some(path) = &options.meta {
        fields.push(quote!(meta: ::core::option::Option::Some(#path)));
    }
    if let Some((file, mime_type)) = &options.icon {
        let bytes = quote_spanned!(file.span()=> ::core::include_bytes!(#file));
        fields.push(quote!(icon: ::core::option::Option::Some((#bytes, #mime_type))));
    }
    if let Some(path) = &options.annotations {
        fields.push(quote!(annotations: ::core::option::Option::Some(#path)));
    }
    if let Some(changes) = options.changes {
        fields.push(quote!(changes: #changes));
    }
    if let Some(rules) = &options.allow {
        fields.push(quote!(allow: &[#(#rules),*]));
    }
    if fields.is_empty() {
        return quote!(#TOOLRACK::__private::EntryOptions::NONE);
    }
    quote!(&#TOOLRACK::__private::EntryOptions { #(#fields,)* ..#TOOLRACK::__private::EntryOptions::DEFAULT })
}

/// Calls the user's function with the domain, in a closure that has `__state`.
fn call_with_state(path: &Path, domain: &Option<DomainType>, rest: TokenStream) -> TokenStream {
    let state = quote!(__state);
    let toolrack = TOOLRACK.at(path.span());
    quote_spanned!(path.span()=> #path(#toolrack::__private::downcast::<#domain>(#state) #rest))
}

fn param_entry(function: &Function, param: &Param) -> Option<TokenStream> {
    let ty = &param.ty;
    let argument = param.argument()?;
    let name = &argument.name;
    let docs = &argument.docs;
    let argument_trait = argument_trait(function, Span::call_site());
    let options = param_options(&argument.options, ty, &function.options.domain);
    let mut entry =
        quote!(#TOOLRACK::__private::ParamEntry::new(#name, #docs, <#ty as #argument_trait>::TYPE));
    if let Some(options) = options {
        entry = quote!(#TOOLRACK::__private::ParamEntry { options: &#options, ..#entry });
    }
    Some(entry)
}

fn param_options(
    options: &ArgOptions,
    ty: &Type,
    domain: &Option<DomainType>,
) -> Option<TokenStream> {
    let checks = checks(options);
    let base = if checks.is_empty() {
        quote!(#TOOLRACK::__private::ParamOptions::DEFAULT)
    } else {
        quote! {{
            use #TOOLRACK::__private::UnknownJsonType as _;
            let mut __builder = #TOOLRACK::__private::ParamOptionsBuilder::new(#TOOLRACK::__private::JsonTypeOf::<#ty>::JSON_TYPE);
            #(#checks)*
            __builder.options
        }}
    };

    let mut fields = Vec::new();
    if let Some((value, span)) = &options.default {
        let json = json(value, *span, ty);
        fields.push(quote!(default: ::core::option::Option::Some(|| #json)));
    }
    if options.is_flattened {
        fields.push(quote!(is_flattened: true));
    }
    if let aliases @ [_, ..] = &options.aliases[..] {
        fields.push(quote!(aliases: &[#(#aliases),*]));
    }
    if let Some(header) = &options.header {
        fields.push(quote!(header: ::core::option::Option::Some(#header)));
    }
    if let Some(keywords) = options.file.keywords(ty) {
        fields.push(quote!(keywords: #keywords));
    }
    if let Some(path) = &options.complete {
        let call = call_with_state(path, domain, quote!(, __ctx, __typed));
        let toolrack = TOOLRACK.at(path.span());
        let running = quote_spanned! {path.span()=>
            #toolrack::__private::from_future(::std::boxed::Box::new(#call), #toolrack::__private::CompleteOutput::into_values)
        };
        fields.push(
            quote!(complete: ::core::option::Option::Some(|__state, __ctx, __typed| #running)),
        );
    }
    if fields.is_empty() {
        return (!checks.is_empty()).then_some(base);
    }
    Some(quote!(#TOOLRACK::__private::ParamOptions { #(#fields,)* ..#base }))
}

/// The calls to `entry::ParamOptionsBuilder`, each located at the value that it checks.
fn checks(options: &ArgOptions) -> Vec<TokenStream> {
    let check = |method: &str, span: Span, value: TokenStream| {
        let span = Span::call_site().located_at(span);
        let method = Ident::new(method, span);
        quote_spanned!(span=> __builder.#method(#value);)
    };
    let bounds = options
        .bounds
        .iter()
        .map(|bound| check(bound.name, bound.span, number(&bound.value)));
    let pattern = options
        .pattern
        .iter()
        .map(|pattern| check("pattern", pattern.span(), quote!(#pattern)));
    let default = options
        .default
        .iter()
        .filter_map(|(value, span)| match value {
            OptionValue::Int(_) | OptionValue::Float(_) => {
                Some(check("default_number", *span, number(value)))
            }
            OptionValue::Text(text) => Some(check(
                "default_text",
                *span,
                (text.chars().count() as u64).to_token_stream(),
            )),
            OptionValue::Bool(_) => Some(check("default_bool", *span, quote!())),
            OptionValue::Expression(_) => None,
        });
    bounds.chain(pattern).chain(default).collect()
}

fn number(value: &OptionValue) -> TokenStream {
    let bound = match value {
        OptionValue::Int(int) => quote!(Bound::Int(#int)),
        OptionValue::Float(float) => quote!(Bound::Float(#float)),
        OptionValue::Expression(constant) => {
            quote!(bound_of((#constant) as ::core::primitive::i128, (#constant) as ::core::primitive::f64))
        }
        OptionValue::Text(_) | OptionValue::Bool(_) => {
            unreachable!("refused as a bound when it was read")
        }
    };
    quote!(#TOOLRACK::__private::#bound)
}

fn json(value: &OptionValue, span: Span, ty: &Type) -> TokenStream {
    let literal = match value {
        OptionValue::Int(int) if *int < 0 => (*int as i64).to_token_stream(),
        OptionValue::Int(int) => (*int as u64).to_token_stream(),
        OptionValue::Float(float) => float.to_token_stream(),
        OptionValue::Text(text) => text.to_token_stream(),
        OptionValue::Bool(flag) => flag.to_token_stream(),
        OptionValue::Expression(expression) => {
            let toolrack = TOOLRACK.at(span);
            return quote_spanned!(span=> <#ty as #toolrack::__private::DefaultsTo<_, _>>::json(#expression));
        }
    };
    quote!(::core::convert::From::from(#literal))
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use quote::quote;

    use crate::function::{Primitive, expand};

    /// Growth here is paid for by every tool of every user, so it should show in a diff.
    #[test]
    fn the_expansion_is_the_committed_one() {
        let options = quote!(domain = "screener", read_only, timeout = "10s");
        let function = quote! {
            /// Finds stocks.
            async fn search_stocks(
                screener: &Screener,
                /// Part of a company name.
                query: String,
                /// The most matches to return.
                #[arg(max = 100, default = 20)]
                limit: u32,
            ) -> Result<Json<Page<Stock>>, ToolError> {
                screener.search(query, limit).await
            }
        };
        let expansion = syn::parse2(expand(Primitive::Tool, options, function)).unwrap();
        let expansion = prettyplease::unparse(&expansion);

        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/function/emit.snap");
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(path, &expansion).unwrap();
        }
        let committed = fs::read_to_string(path).unwrap().replace('\r', "");
        assert_eq!(
            expansion, committed,
            "UPDATE_SNAPSHOTS=1 accepts the change"
        );
    }
}
