//! An upstream's tools, prompts and resources as our own.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};
use toolrack::{
    CallerResources, Ctx, Definition, Primitive, Prompt, ResourceTemplate, Tool, ToolError,
};

use super::{
    lists::Lists,
    relay::{Relay, Target},
    renames::Renames,
    resources::{AppPages, CatalogUris, UnlistedResources},
    upstream::{SessionResources, Upstream},
};
use crate::{
    curation::{PinnedArguments, WithPinned},
    names,
    served::{Served, with_usable_schema},
};

/// Gives a tool, prompt or resource the options that all three have.
macro_rules! with_options {
    ($described:expr, $entry:expr, $item:expr, $is_read_only:expr) => {{
        let mut described = $described.timeout($entry.timeout);
        if let Some(scope) = $entry.scope($is_read_only) {
            described = described.scope(scope);
        }
        let title = ($item["title"].as_str()).or($item["annotations"]["title"].as_str());
        if let Some(title) = title.filter(|_| $entry.serves_titles()) {
            described = described.title(title);
        }
        if let Some(mut meta) = $item["_meta"].as_object().cloned() {
            // They say how to sign in to the upstream, which our clients never do.
            meta.remove("securitySchemes");
            described = described.meta(meta.into());
        }
        described
    }};
}

type BuildDefinition = fn(&Arc<Upstream>, &Lists, &Value, &str) -> Result<Definition, String>;

pub(super) fn build(upstream: &Arc<Upstream>, lists: &Lists) -> Served {
    let entry = &upstream.entry;
    let mut served = Served {
        instructions: lists.instructions.clone(),
        ..Served::default()
    };
    let resources = [&*lists.resources, &*lists.templates].concat();
    let identify = |item: &Value| (name_of(item), uri_of(item).unwrap_or_else(|| name_of(item)));
    let tools: Vec<_> = lists
        .tools
        .iter()
        .map(|it| (name_of(it), name_of(it)))
        .collect();
    let kinds: [(&[Value], _, BuildDefinition); 3] = [
        (
            &lists.tools,
            entry.served_tool_names(tools.iter().cloned()),
            tool,
        ),
        (&lists.prompts, Vec::new(), prompt),
        (&resources, Vec::new(), resource),
    ];
    let mut all_labels = Vec::new();
    let mut uris = CatalogUris::default();
    let mut renames = Renames::default();
    let mut pages = AppPages::default();
    for (items, given_names, make) in kinds {
        let default_names = entry.served_names(items.iter().map(identify));
        for (index, (item, default_name)) in items.iter().zip(default_names).enumerate() {
            let name = given_names.get(index).unwrap_or(&default_name).clone();
            let own_name = name_of(item);
            let uri = uri_of(item);
            let mut labels = vec![name.clone(), default_name, own_name.clone()];
            labels.extend(uri.clone());
            let is_selected = entry.selects(&labels);
            if let Some(uri) = &uri {
                uris.add(uri, is_selected);
                pages.add_labels(uri, &labels);
            }
            if is_selected {
                let mut definition = make(upstream, lists, item, &name);
                match &mut definition {
                    Ok(tool) if tool.spec().primitive() == Primitive::Tool => {
                        served.add_examples(entry, &own_name, &own_name, tool);
                        renames.add(&own_name, tool.spec().name());
                        pages.add(item, &labels);
                    }
                    Ok(_) => {}
                    Err(why) => served.mistakes.push(format!("in `{own_name}`, {why}")),
                }
                served.add(entry, &own_name, uri.as_deref(), definition);
            }
            all_labels.extend(labels);
        }
    }
    entry.warn_of_unmatched_patterns(&all_labels);
    served.check_overrides(entry, &tools);
    pages.remove_excluded(entry);
    if !pages.is_empty() {
        served.add(
            entry,
            "app_page",
            None,
            Ok(per_caller(upstream, "app_page", pages)),
        );
    }
    if lists.has_resources {
        let own = SessionResources(upstream.clone());
        let own = per_caller(upstream, "session_resource", own);
        served.add(entry, "session_resource", None, Ok(own));
        // Another spelling of a URI would get past a pattern or a contract.
        if entry.include.is_none() && entry.exclude.is_empty() && entry.contract.is_none() {
            let unlisted = UnlistedResources::beside(resources.iter().filter_map(uri_of));
            served.add_fallback(per_caller(upstream, "unlisted_resource", unlisted));
        }
    }
    upstream.catalog_uris.send_replace(uris);
    upstream.renames.send_replace(renames);
    served
}

fn per_caller(upstream: &Arc<Upstream>, name: &str, resources: impl CallerResources) -> Definition {
    let entry = &upstream.entry;
    let name = names::with_digest(&format!("{}_{name}", entry.domain), &entry.domain);
    let description = "A resource that is not in the upstream's common list.";
    let resource = ResourceTemplate::per_caller(&entry.domain, name, description, resources);
    with_options!(resource, entry, Value::Null, true)
        .handled_by(Relay(upstream.clone(), Target::Resource))
}

fn name_of(item: &Value) -> String {
    item["name"].as_str().unwrap_or_default().to_owned()
}

fn description_of(item: &Value) -> String {
    let description = item["description"]
        .as_str()
        .filter(|it| !it.trim().is_empty());
    description.map_or_else(|| name_of(item), str::to_owned)
}

/// FastMCP writes `{path*}` for a variable that spans segments, where we write `{+path}`.
fn uri_of(item: &Value) -> Option<String> {
    let uri = item["uri"].as_str().or(item["uriTemplate"].as_str())?;
    let pieces = uri.split('{').map(|piece| match piece.split_once("*}") {
        Some((name, rest)) if !name.contains('}') => format!("+{name}}}{rest}"),
        _ => piece.to_owned(),
    });
    Some(pieces.collect::<Vec<_>>().join("{"))
}

fn tool(
    upstream: &Arc<Upstream>,
    _: &Lists,
    item: &Value,
    name: &str,
) -> Result<Definition, String> {
    let entry = &upstream.entry;
    let overrides = entry.tool_override(&name_of(item), &name_of(item));
    let overrides = overrides.cloned().unwrap_or_default();
    let mut input = item["inputSchema"].as_object().cloned().unwrap_or_default();
    input.entry("type").or_insert("object".into());
    let mut input = input.into();
    // An upstream that is built on Toolrack resolves its own files.
    toolrack::files::remove_upload_marks(&mut input);
    let pinned = match overrides.pin(&mut input) {
        // A contract has the schema as it was served, without the pinned arguments.
        Err(_) if entry.lists_from_contract => {
            PinnedArguments::new(overrides.arguments.clone(), &input)
        }
        pinned => pinned?,
    };
    let description = overrides
        .description
        .clone()
        .unwrap_or_else(|| description_of(item));
    let hint =
        |key: &str| (item["annotations"][key].as_bool()).filter(|_| entry.trusts_annotations);
    let is_read_only = overrides.is_read_only.or(hint("readOnlyHint")) == Some(true);
    // Where the operator contradicts the upstream, its other claims about effects are void too.
    let is_contradicted = is_read_only != (hint("readOnlyHint") == Some(true));
    let effect = |key: &str| hint(key).filter(|_| !is_contradicted);
    let build = |input: Value, output: Option<&Value>| {
        let tool = Tool::new(&entry.domain, name, &description).input_schema(input);
        let mut tool = overrides.apply(
            with_options!(tool, entry, item, is_read_only),
            &entry.domain,
        );
        if is_read_only {
            tool = tool.read_only();
        }
        if let Some(hint) = effect("destructiveHint") {
            tool = tool.destructive(hint);
        }
        if let Some(hint) = effect("idempotentHint") {
            tool = tool.idempotent(hint);
        }
        if let Some(hint) = hint("openWorldHint") {
            tool = tool.open_world(hint);
        }
        if let Some(output) = output {
            tool = tool.output_schema(output.clone());
        }
        let target = Target::Tool {
            name: name_of(item),
            is_typed: output.is_some(),
        };
        tool.handled_by(WithPinned(pinned.clone(), Relay(upstream.clone(), target)))
    };
    let output = Some(&item["outputSchema"]).filter(|schema| schema.is_object());
    Ok(
        match with_usable_schema(&input, |input| build(input, output)) {
            usable if usable.check().is_ok() => usable,
            // The tool works as well without an output schema that we cannot read.
            _ => with_usable_schema(&input, |input| build(input, None)),
        },
    )
}

fn prompt(
    upstream: &Arc<Upstream>,
    lists: &Lists,
    item: &Value,
    name: &str,
) -> Result<Definition, String> {
    let entry = &upstream.entry;
    let mut prompt = Prompt::new(&entry.domain, name, description_of(item));
    let mut properties = Map::new();
    let mut required = Vec::new();
    let arguments = item["arguments"].as_array().map_or(&[][..], Vec::as_slice);
    let all: Arc<[String]> = arguments.iter().map(name_of).collect();
    for argument in arguments {
        let name = name_of(argument);
        let mut schema = json!({ "type": "string" });
        if argument["description"].is_string() {
            schema["description"] = argument["description"].clone();
        }
        if lists.completes {
            let reference = json!({ "type": "ref/prompt", "name": item["name"] });
            prompt = prompt.complete(&name, completer(upstream, reference, &name, &all));
        }
        required.extend((argument["required"] == true).then(|| name.clone()));
        properties.insert(name, schema);
    }
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let target = Target::Prompt {
        name: name_of(item),
    };
    Ok(
        with_options!(prompt.input_schema(schema), entry, item, true)
            .handled_by(Relay(upstream.clone(), target)),
    )
}

fn resource(
    upstream: &Arc<Upstream>,
    lists: &Lists,
    item: &Value,
    name: &str,
) -> Result<Definition, String> {
    let entry = &upstream.entry;
    let uri = uri_of(item).unwrap_or_default();
    let mut resource = ResourceTemplate::new(&entry.domain, name, description_of(item), &uri)
        .mime_type(item["mimeType"].as_str().unwrap_or_default());
    if entry.serves_titles() {
        resource = resource.title(name_of(item));
    }
    if lists.has_subscriptions && entry.sessions.is_some() {
        resource = resource.changes();
    }
    let variables = uri.split('{').skip(1).filter_map(|it| it.split_once('}'));
    let variables =
        variables.flat_map(|(names, _)| names.trim_start_matches(['+', '?']).split(','));
    let all: Arc<[String]> = variables.map(str::to_owned).collect();
    for variable in all.iter().filter(|_| lists.completes) {
        let reference = json!({ "type": "ref/resource", "uri": item["uriTemplate"] });
        resource = resource.complete(variable, completer(upstream, reference, variable, &all));
    }
    Ok(with_options!(resource, entry, item, true)
        .handled_by(Relay(upstream.clone(), Target::Resource)))
}

type Completions = BoxFuture<'static, Result<Vec<String>, ToolError>>;

fn completer(
    upstream: &Arc<Upstream>,
    reference: Value,
    argument: &str,
    all_arguments: &Arc<[String]>,
) -> impl Fn(Ctx, String) -> Completions + Send + Sync + use<> {
    let upstream = upstream.clone();
    let argument = argument.to_owned();
    let all_arguments = all_arguments.clone();
    move |ctx, typed| {
        let mut params =
            json!({ "ref": reference, "argument": { "name": argument, "value": typed } });
        for name in all_arguments.iter() {
            if let Some(value) = ctx.filled_in(name) {
                params["context"]["arguments"][name] = value.into();
            }
        }
        let upstream = upstream.clone();
        Box::pin(async move {
            let result = upstream
                .request(&ctx, "completion/complete", &|| params.clone())
                .await?;
            let values = Value::from(result)["completion"]["values"].clone();
            Ok(serde_json::from_value(values).unwrap_or_default())
        })
    }
}
