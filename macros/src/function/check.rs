//! The rules that span more than one part of a function.

use quote::ToTokens;
use syn::Result;

use super::{
    event,
    param::{Argument, ParamRole, mentions_impl},
    parsed::Function,
    placement::{Placement, is_written_in_impl},
    primitive::Primitive,
    signature::Signature,
    uri::Uri,
};
use crate::{
    errors::{Errors, fail, nearest},
    names,
};

/// Refuses a function in an `impl` that `#[mcp_tools]` has not marked.
pub fn placement(kind: Primitive, placement: &Placement, signature: &Signature) -> Result<()> {
    if matches!(placement, Placement::Free) && (signature.has_receiver || is_written_in_impl()) {
        let noun = kind.noun();
        let a_noun = kind.a_noun();
        return fail(
            &signature.ident,
            format!(
                "{a_noun} in an `impl` needs `#[mcp_tools]` on that `impl`; add it there, and write `#[mcp_{noun}]` here without a `domain`"
            ),
        );
    }
    Ok(())
}

pub fn function(function: &Function, errors: &mut Errors) {
    let Function {
        signature,
        options,
        params,
        ..
    } = function;
    let noun = function.kind.noun();
    let a_noun = function.kind.a_noun();
    errors.record(names::check(noun, &function.name));
    if function.docs.is_empty() {
        errors.add(
            &signature.ident,
            format!(
                "{a_noun} needs a description; write a `///` doc comment that says what it is for"
            ),
        );
    }
    if mentions_impl(signature.output.to_token_stream()) {
        errors.add(
            &signature.output,
            format!("{a_noun} cannot return `impl Trait`; name the type, such as `String`"),
        );
    }
    for argument in params.iter().filter_map(|param| param.argument()) {
        check_arg_options(function, argument, errors);
    }
    check_duplicates(function, errors);
    if function.kind == Primitive::Event {
        event::check(function, errors);
    }
    check_examples(function, errors);
    if let Some(uri) = &options.uri {
        check_uri_variables(function, uri, errors);
    }
}

fn check_arg_options(function: &Function, argument: &Argument, errors: &mut Errors) {
    let mut refuse = |name: &str, why: &str| {
        if let Some(given) = argument.options.given.get(name) {
            errors.add(given, why);
        }
    };
    match function.kind {
        Primitive::Tool => refuse(
            "complete",
            "MCP completes the arguments of prompts and resources only; remove `complete`",
        ),
        Primitive::Event => {
            refuse(
                "complete",
                "MCP completes the arguments of prompts and resources only; remove `complete`",
            );
            refuse(
                "header",
                "an event's arguments are not mirrored in headers; remove `header`",
            );
        }
        Primitive::Prompt | Primitive::Resource => refuse(
            "header",
            "MCP mirrors the arguments of tools only; remove `header`",
        ),
    }
    if function.kind != Primitive::Tool {
        refuse(
            "flatten",
            "only a tool's arguments can be flattened; take each as a parameter",
        );
    }
    if let Some(uri) = &function.options.uri {
        refuse(
            "alias",
            "a URI's variables have no other names; remove `alias`",
        );
        if !uri.query.contains(&argument.name.value()) {
            refuse(
                "default",
                "a URI always holds this variable; remove `default`, or move it into a query, as in `{?limit}`",
            );
        }
    }
    if argument.options.header.is_some() {
        refuse(
            "alias",
            "a header is checked against one name; remove `alias` or `header`",
        );
    }
    if function.options.input_schema.is_some() {
        for name in ["alias", "flatten"] {
            refuse(
                name,
                &format!("`input_schema` alone names the arguments; remove `{name}`"),
            );
        }
        for name in [
            "min", "max", "min_len", "max_len", "pattern", "header", "max_size", "accept",
        ] {
            refuse(
                name,
                &format!(
                    "`input_schema` is published untouched, so `{name}` would do nothing; say it in that schema"
                ),
            );
        }
    }
}

fn check_duplicates(function: &Function, errors: &mut Errors) {
    let mut names = Vec::new();
    let mut headers = Vec::new();
    for argument in function.params.iter().filter_map(|param| param.argument()) {
        for written in [&argument.name]
            .into_iter()
            .chain(&argument.options.aliases)
        {
            let name = written.value();
            if name == "fields" && function.options.fields.is_some() {
                errors.add(
                    written,
                    "the option `fields` adds an argument of this name; rename this one, or remove the option",
                );
            }
            if names.contains(&name) {
                errors.add(
                    written,
                    format!("two arguments are named `{name}`; rename one"),
                );
            }
            names.push(name);
        }
        if let Some(header) = &argument.options.header {
            let name = header.value().to_ascii_lowercase();
            if headers.contains(&name) {
                errors.add(
                    header,
                    "another argument has this header, and letter case does not count; rename one",
                );
            }
            headers.push(name);
        }
    }
}

/// Whether the parameters give the name of every argument.
fn are_names_known(function: &Function) -> bool {
    function.options.input_schema.is_none()
        && function.params.iter().all(|param| match &param.role {
            ParamRole::Injected => true,
            ParamRole::Argument(argument) => !argument.options.is_flattened,
            ParamRole::Invalid => false,
        })
}

/// Where the names are not known yet, startup checks them against the schema.
fn check_examples(function: &Function, errors: &mut Errors) {
    if function.options.examples.is_empty() || !are_names_known(function) {
        return;
    }
    let arguments = function.params.iter().filter_map(|param| param.argument());
    let mut names: Vec<_> = arguments.map(|argument| argument.name.value()).collect();
    names.extend(function.options.fields.iter().map(ToString::to_string));
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for argument in function
        .options
        .examples
        .iter()
        .flat_map(|it| &it.arguments)
    {
        let written = argument.key.value();
        if names.contains(&written.as_str()) {
            continue;
        }
        let is_added_key =
            written == "idempotency_key" && function.options.task_flags.contains(&"at_most_once");
        let advice = match nearest(&written, &names) {
            _ if is_added_key => "a model would copy the key, so leave it out".to_owned(),
            Some(name) => format!("did you mean `{name}`?"),
            None if names.is_empty() => "this tool takes none".to_owned(),
            None => format!("this tool takes `{}`", names.join("`, `")),
        };
        errors.add(
            &argument.key,
            format!("unknown argument `{written}` in an example; {advice}"),
        );
    }
}

fn check_uri_variables(function: &Function, uri: &Uri, errors: &mut Errors) {
    if !are_names_known(function) {
        return;
    }
    let names: Vec<_> = function
        .params
        .iter()
        .filter_map(|param| Some(&param.argument()?.name))
        .collect();
    let mut unfilled = uri
        .variables
        .iter()
        .filter(|variable| names.iter().all(|name| name.value() != **variable));
    for name in &names {
        let text = name.value();
        if uri.variables.contains(&text) {
            continue;
        }
        // A parameter without a variable and a variable without a parameter are reported as one
        // misspelling.
        let advice = match unfilled.next() {
            Some(variable) => format!("it has `{{{variable}}}`, so give the two one name"),
            None => "add it there, or remove this parameter".to_owned(),
        };
        errors.add(name, format!("the `uri` has no `{{{text}}}`; {advice}"));
    }
    for variable in unfilled {
        errors.add(
            &uri.text,
            format!(
                "no parameter takes `{{{variable}}}`; add `{variable}: String` to the function"
            ),
        );
    }
}
