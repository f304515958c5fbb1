//! Makes a tool of each operation.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use futures_util::TryFutureExt;
use reqwest::{Method, Url, header::HeaderValue};
use serde_json::Value;
use toolrack::{Ctx, Definition, Tool};

use super::{
    arguments::Arguments,
    body::file_schema,
    document::{is_json, items, members, resolve},
    files::{MayDownload, use_uploads},
    pinned_names::PinnedNames,
    request::{ApiClient, Operation},
    response,
    schema::Schemas,
    style::scalar,
};
use crate::{
    caller_key,
    caller_tokens::CallerTokens,
    config::{Api, Entry},
    curation::{PinnedArguments, ToolOverride},
    http, names,
    served::{Served, with_usable_schema},
    text::shortened,
};

const METHODS: [&str; 9] = [
    "get", "head", "options", "post", "put", "patch", "delete", "trace", "query",
];
const MAX_DESCRIPTION_CHARS: usize = 4000;
/// A larger tool takes more than ten thousand tokens of the model's context.
const LARGE_TOOL_BYTES: usize = 50_000;

struct DeclaredOperation<'a> {
    method: String,
    path: &'a str,
    item: &'a Value,
    operation: &'a Value,
}

impl DeclaredOperation<'_> {
    fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    fn id(&self) -> String {
        match scalar(&self.operation["operationId"]) {
            id if names::words(&id).is_empty() => {
                names::words(&format!("{} {}", self.method.to_lowercase(), self.path))
            }
            id => id,
        }
    }

    fn description(&self) -> String {
        let texts = ["summary", "description"].map(|key| {
            let text = self.operation[key].as_str().or(self.item[key].as_str());
            text.unwrap_or_default().trim()
        });
        let text = match texts {
            ["", ""] => self.route(),
            [summary, more] if more.starts_with(summary) => more.to_owned(),
            [summary, more] => format!("{summary}\n\n{more}"),
        };
        shortened(text.trim(), MAX_DESCRIPTION_CHARS)
    }
}

struct ToolBuilder<'a> {
    entry: &'a Arc<Entry>,
    api: &'a Api,
    document: &'a Value,
    fetched_from: Option<&'a Url>,
    schemas: Schemas<'a>,
    schemas_without_children: Schemas<'a>,
    bases: HashMap<Url, Arc<ApiClient>>,
    /// The pinned arguments that do not fit their operations.
    mistakes: Vec<String>,
}

pub(super) fn build(
    entry: &Arc<Entry>,
    api: &Api,
    document: &Value,
    fetched_from: Option<&Url>,
) -> Result<Served, String> {
    let about = ["title", "description"].map(|key| scalar(&document["info"][key]));
    let mut served = Served {
        instructions: shortened(about.join("\n\n").trim(), 1000),
        ..Served::default()
    };
    let mut declared = Vec::new();
    for (path, item) in members(&document["paths"]).filter(|(key, _)| !key.starts_with("x-")) {
        let item = resolve(document, item).unwrap_or_else(|why| {
            served.add(entry, path, None, Err(why));
            &Value::Null
        });
        let operations = members(item).filter(|(key, _)| METHODS.contains(&&*key.to_lowercase()));
        let operations = operations.map(|(method, it)| (method.to_uppercase(), it));
        // These are sent in the letter case in which they are written.
        let additional =
            members(&item["additionalOperations"]).map(|(method, it)| (method.clone(), it));
        declared.extend(operations.chain(additional).map(|(method, operation)| {
            DeclaredOperation {
                method,
                path,
                item,
                operation,
            }
        }));
    }
    let mut builder = ToolBuilder {
        entry,
        api,
        document,
        fetched_from,
        schemas: Schemas::new(document),
        schemas_without_children: Schemas::without_children(document),
        bases: HashMap::new(),
        mistakes: Vec::new(),
    };
    let identities: Vec<_> = declared.iter().map(|it| (it.id(), it.route())).collect();
    let names = entry.served_tool_names(identities.iter().cloned());
    let default_names = entry.served_names(identities.iter().cloned());
    let mut all_labels = Vec::new();
    let mut selected = 0;
    let mut first_reason = None;
    for ((declared, name), default_name) in declared.iter().zip(names).zip(default_names) {
        let mut labels = vec![name.clone(), default_name, declared.id(), declared.route()];
        labels.extend(items(&declared.operation["tags"]).map(|tag| format!("tag:{}", scalar(tag))));
        if entry.selects(&labels) {
            let mut tool = builder.tool(declared, &name);
            if let Ok(tool) = &mut tool {
                served.add_examples(entry, &declared.id(), &declared.route(), tool);
            }
            first_reason = first_reason.or(tool.as_ref().err().cloned());
            served.add(entry, &declared.route(), None, tool);
            selected += 1;
        }
        all_labels.extend(labels);
    }
    entry.warn_of_unmatched_patterns(&all_labels);
    for item in &served.items {
        warn_if_large(&item.definition);
    }
    let count = served.items.len();
    if let (0, Some(reason)) = (count, first_reason) {
        return Err(format!("no operation can be served: {reason}"));
    }
    tracing::info!(
        domain = entry.domain,
        served = count,
        skipped = selected - count,
        "OpenAPI loaded"
    );
    served.mistakes = builder.mistakes;
    served.check_overrides(entry, &identities);
    served.api_urls = builder.bases.into_keys().collect();
    entry.status.is_up.store(true, SeqCst);
    Ok(served)
}

fn warn_if_large(tool: &Definition) {
    let spec = tool.spec();
    let bytes = spec.description().len() + spec.input_schema().to_string().len();
    if bytes > LARGE_TOOL_BYTES {
        tracing::warn!(
            domain = spec.domain(),
            name = spec.name(),
            kilobytes = bytes / 1000,
            "a tool takes much of a model's context; `exclude` it unless it is needed"
        );
    }
}

impl<'a> ToolBuilder<'a> {
    fn tool(&mut self, declared: &DeclaredOperation<'a>, name: &str) -> Result<Definition, String> {
        let method: Method = declared
            .method
            .parse()
            .map_err(|_| "its method is not known")?;
        match &*declared.method.to_uppercase() {
            "TRACE" | "TRACK" => {
                return Err(format!("{method} would send the API's credentials back"));
            }
            "CONNECT" => return Err("CONNECT would open a tunnel".to_owned()),
            _ => {}
        }
        if !declared.path.starts_with('/') {
            return Err("its path does not start with `/`".to_owned());
        }
        // Some documents tell operations on one path apart by a fragment.
        let path = declared.path.split('#').next().unwrap_or_default();
        let base = self.base(declared)?;
        let convert = |schemas: &mut Schemas<'a>| {
            let mut arguments = Arguments::new(self.document, schemas);
            let parameters = [declared.item, declared.operation].map(|it| items(&it["parameters"]));
            let parameters = arguments.parameters(parameters.into_iter().flatten(), path, &base)?;
            let body = arguments.body(&declared.operation["requestBody"])?;
            Ok::<_, String>((parameters, body, arguments.into_schema()?))
        };
        // A discriminator's children may bring in a broken reference, or too many schemas.
        let (parameters, body, mut schema) =
            convert(&mut self.schemas).or_else(|_| convert(&mut self.schemas_without_children))?;
        let uses_files = self.api.uses_files;
        if uses_files {
            use_uploads(&mut schema, &file_schema());
        }

        let entry = self.entry;
        let overrides = entry.tool_override(&declared.id(), &declared.route());
        let overrides = overrides.cloned().unwrap_or_default();
        let pinned = Arc::new(self.pin(&overrides, &mut schema)?);
        let description = overrides
            .description
            .clone()
            .unwrap_or_else(|| declared.description());
        let is_safe = method.is_safe();
        let is_read_only = overrides.is_read_only.unwrap_or(is_safe);
        let fields = body.iter().flat_map(|body| &body.arguments);
        let fields = fields.filter_map(|(argument, field)| Some((argument, field.as_ref()?)));
        let names = parameters.iter().map(|it| (&it.argument, &it.name));
        let pinned_names = PinnedNames::new(&pinned, names.chain(fields));
        let operation = Arc::new(Operation {
            pinned_names,
            accept: self.accept(declared.operation),
            shown_headers: response::shown_headers(
                self.document,
                declared.operation,
                &base.headers,
            ),
            path: path.to_owned(),
            method,
            base,
            parameters,
            body,
        });
        Ok(with_usable_schema(&schema, |schema| {
            let mut tool = Tool::new(&entry.domain, name, &description)
                .portable_input_schema(schema)
                .timeout(entry.timeout)
                .open_world(true);
            tool = if is_read_only {
                tool.read_only()
            } else {
                // A POST may overwrite or delete as well.
                (tool.destructive(true)).idempotent(operation.method.is_idempotent())
            };
            if let Some(scope) = entry.scope(is_read_only) {
                tool = tool.scope(scope);
            }
            tool = overrides.apply(tool, &entry.domain);
            let summary = declared.operation["summary"].as_str().unwrap_or_default();
            if entry.serves_titles() && (1..=80).contains(&summary.trim().len()) {
                tool = tool.title(summary.trim().trim_end_matches('.'));
            }
            if declared.operation["deprecated"] == true {
                tool = tool.deprecated("");
            }
            let entry = entry.clone();
            let operation = operation.clone();
            let pinned = pinned.clone();
            let send = move |ctx: Ctx, mut arguments: Value| {
                pinned.add_to(&mut arguments);
                let entry = entry.clone();
                let operation = operation.clone();
                async move {
                    let key = entry
                        .uses_caller_key
                        .then(|| caller_key::of_caller(ctx.caller()))
                        .transpose()?;
                    let tokens = CallerTokens::get(&entry, &ctx).await?;
                    let request = operation.request(&arguments, key.as_deref(), &tokens)?;
                    let secrets = tokens.added_to(&entry.secrets);
                    response::send(
                        &entry,
                        &secrets,
                        request,
                        &operation.shown_headers,
                        is_safe && is_read_only,
                        uses_files,
                    )
                    .await
                }
            };
            if uses_files {
                tool.handler(move |ctx, arguments| send(ctx, arguments).map_ok(MayDownload))
            } else {
                tool.handler(send)
            }
        }))
    }

    fn pin(
        &mut self,
        overrides: &ToolOverride,
        schema: &mut Value,
    ) -> Result<PinnedArguments, String> {
        (overrides.pin(schema))
            .inspect_err(|why| self.mistakes.push(format!("in `{}`, {why}", overrides.key)))
    }

    fn base(&mut self, declared: &DeclaredOperation<'_>) -> Result<Arc<ApiClient>, String> {
        let url = match &self.api.url {
            Some(url) => url.clone(),
            None => self.server(declared)?,
        };
        if let Some(base) = self.bases.get(&url) {
            return Ok(base.clone());
        }
        let base = Arc::new(ApiClient {
            client: http::client(&url)?,
            url: url.clone(),
            headers: self.api.headers.clone(),
            allows_slashes: self.api.allows_slashes,
        });
        self.bases.insert(url, base.clone());
        Ok(base)
    }

    fn server(&self, declared: &DeclaredOperation<'_>) -> Result<Url, String> {
        let levels = [declared.operation, declared.item, self.document];
        let server = levels.into_iter().find_map(|level| level["servers"].get(0));
        let server = server.unwrap_or(&Value::Null);
        let mut text = server["url"].as_str().unwrap_or("/").to_owned();
        for (name, variable) in members(&server["variables"]) {
            text = text.replace(&format!("{{{name}}}"), &scalar(&variable["default"]));
        }
        let url = Url::options().base_url(self.fetched_from).parse(&text).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && !text.contains('{'));
        let url = url.ok_or("the document names no server, so give the entry a `url`")?;
        // Whoever serves the document must not choose where our requests and credentials go.
        if self
            .fetched_from
            .is_none_or(|from| from.origin() == url.origin())
        {
            Ok(url)
        } else {
            Err(
                "the document names another host than its own, so give the entry a `url`"
                    .to_owned(),
            )
        }
    }

    /// Asks for JSON where there is a choice.
    fn accept(&self, operation: &Value) -> HeaderValue {
        let json = members(&operation["responses"])
            .filter(|(status, _)| status.starts_with('2') || *status == "default")
            .filter_map(|(_, response)| resolve(self.document, response).ok())
            .flat_map(|response| members(&response["content"]))
            .find(|(media_type, _)| is_json(media_type));
        let accept = json.and_then(|(json, _)| format!("{json}, */*;q=0.5").try_into().ok());
        accept.unwrap_or(HeaderValue::from_static("*/*"))
    }
}
