//! Gathers an operation's parameters and body into the arguments of one tool.

use std::collections::HashMap;

use reqwest::header::HeaderName;
use serde_json::{Map, Value, json};

use super::{
    body::{Body, Format, file_schema},
    document::{is_json, items, members, resolve},
    parts::{MultipartFields, is_file},
    request::{ApiClient, Location, Parameter},
    schema::{Schemas, describe},
    style::Style,
};
use crate::names;

/// Only HTTP or the operator sets these headers, so they never become arguments.
const RESERVED_HEADERS: &str = "accept accept-encoding authorization connection content-length \
    content-type cookie expect forwarded host proxy-authorization te trailer transfer-encoding \
    upgrade x-forwarded-host x-http-method x-http-method-override x-method-override \
    x-original-url x-rewrite-url";

pub(super) struct Arguments<'a, 'd> {
    document: &'d Value,
    schemas: &'a mut Schemas<'d>,
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl<'a, 'd> Arguments<'a, 'd> {
    pub fn new(document: &'d Value, schemas: &'a mut Schemas<'d>) -> Self {
        schemas.begin_operation();
        Self {
            document,
            schemas,
            properties: Map::new(),
            required: Vec::new(),
        }
    }

    /// Adds an argument for each parameter. If one is declared twice, the later declaration counts.
    pub fn parameters(
        &mut self,
        declared: impl Iterator<Item = &'d Value>,
        path: &str,
        base: &ApiClient,
    ) -> Result<Vec<Parameter>, String> {
        let undeclared = json!({ "schema": { "type": "string" } });
        let in_path = path.split('{').skip(1).filter_map(|it| it.split_once('}'));
        let mut found: Vec<(Location, String, &Value)> = Vec::new();
        for (name, _) in in_path {
            if found.iter().all(|(_, other, _)| other != name) {
                found.push((Location::Path, name.to_owned(), &undeclared));
            }
        }
        for parameter in declared {
            let parameter = resolve(self.document, parameter)?;
            let name = parameter["name"]
                .as_str()
                .ok_or("a parameter has no name")?;
            let location = location_of(parameter, name)?;
            let is_reserved = match &location {
                Location::Header(name) => RESERVED_HEADERS.split(' ').any(|own| name == own),
                _ => false,
            };
            let is_same = |(other_location, other, _): &(Location, String, &Value)| {
                *other_location == location
                    && (other == name || matches!(location, Location::Header(_)))
            };
            match found.iter().position(is_same) {
                Some(earlier) => found[earlier].2 = parameter,
                None if is_reserved || location == Location::Path || base.sets(&location, name) => {
                }
                None => found.push((location, name.to_owned(), parameter)),
            }
        }
        (found.into_iter())
            .map(|(location, name, parameter)| self.parameter(location, name, parameter))
            .collect()
    }

    fn parameter(
        &mut self,
        location: Location,
        name: String,
        parameter: &Value,
    ) -> Result<Parameter, String> {
        let (default_style, suffix) = match location {
            Location::Path => ("simple", "path"),
            Location::Header(_) => ("simple", "header"),
            Location::Query => ("form", "query"),
            Location::Cookie => ("form", "cookie"),
        };
        let (style, schema) = match self.content(parameter)?.first() {
            Some((media_type, media)) if is_json(media_type) => (Style::JSON, &media["schema"]),
            Some((_, media)) => (Style::of(&Value::Null, default_style)?, &media["schema"]),
            None => (Style::of(parameter, default_style)?, &parameter["schema"]),
        };
        let is_required = location == Location::Path || parameter["required"] == true;
        let default = if is_required {
            self.schemas.whole(schema)?["default"].take()
        } else {
            Value::Null
        };
        let default = Some(default).filter(|it| !it.is_null() && it != "");
        let mut schema = match schema {
            Value::Object(_) => self.schemas.convert(schema)?,
            _ => json!({ "type": "string" }),
        };
        if schema["description"] != parameter["description"] {
            describe(
                &mut schema,
                parameter["description"].as_str().unwrap_or_default(),
            );
        }
        Ok(Parameter {
            argument: self.add(&name, suffix, schema, is_required && default.is_none()),
            default,
            name,
            location,
            style,
        })
    }

    pub fn body(&mut self, declared: &'d Value) -> Result<Option<Body>, String> {
        let declared = resolve(self.document, declared)?;
        let offered = self.content(declared)?.into_iter();
        let preferred = offered.min_by_key(|(media_type, media)| {
            let format = Format::of(media_type);
            // JSON and forms cannot carry a file.
            (
                !(format == Format::Multipart && self.has_files(media)),
                format,
            )
        });
        let Some((media_type, media)) = preferred else {
            return Ok(None);
        };
        let mut body = Body {
            format: Format::of(media_type),
            media_type: media_type.clone(),
            is_required: declared["required"] == true,
            arguments: Vec::new(),
            styles: HashMap::new(),
            part_types: HashMap::new(),
            fields: Vec::new(),
            file_fields: Vec::new(),
        };
        // Generators write these for an API that speaks JSON.
        let is_any_type = media_type == "*/*" && media["schema"].is_object();
        if (is_any_type && !is_file(self.document, &media["schema"]))
            || media_type.contains("*+json")
        {
            (body.format, body.media_type) = (Format::Json, "application/json".to_owned());
        }
        if body.format == Format::File && media_type.starts_with("multipart/") {
            return Err(format!(
                "a body of the type {media_type:?} is not supported"
            ));
        }
        for (field, encoding) in members(&media["encoding"]) {
            if ["style", "explode"]
                .iter()
                .any(|key| encoding.get(key).is_some())
                || encoding["allowReserved"] == true
            {
                body.styles
                    .insert(field.clone(), Style::of(encoding, "form")?);
            } else if let Some(media_type) = encoding["contentType"].as_str() {
                body.styles
                    .extend(is_json(media_type).then(|| (field.clone(), Style::JSON)));
                body.part_types.insert(field.clone(), media_type.to_owned());
            }
        }
        let mut schema = match body.format {
            Format::File => file_schema(),
            Format::Text => json!({ "type": "string", "description": format!("As {media_type}.") }),
            _ => self.fields(&media["schema"], &mut body)?,
        };
        if is_spread(&schema, &body) {
            for (field, property) in members(&schema["properties"]) {
                let is_required = items(&schema["required"]).any(|name| name == field);
                let argument = self.add(field, "body", property.clone(), is_required);
                body.arguments.push((argument, Some(field.clone())));
            }
        } else {
            describe(
                &mut schema,
                declared["description"].as_str().unwrap_or_default(),
            );
            let argument = self.add("body", "body", schema, body.is_required);
            body.arguments.push((argument, None));
        }
        Ok(Some(body))
    }

    /// Each media type of a parameter or a body. OpenAPI 3.2 lets one be a reference.
    fn content<'v>(&self, owner: &'v Value) -> Result<Vec<(&'v String, &'v Value)>, String>
    where
        'd: 'v,
    {
        members(&owner["content"])
            .map(|(media_type, media)| Ok((media_type, resolve(self.document, media)?)))
            .collect()
    }

    fn has_files(&mut self, media: &Value) -> bool {
        let mut parts = MultipartFields::default();
        let gathered = parts.gather(self.document, self.schemas, &media["schema"]);
        gathered.is_ok() && !parts.file_fields.is_empty()
    }

    fn fields(&mut self, schema: &Value, body: &mut Body) -> Result<Value, String> {
        let mut parts = MultipartFields::default();
        let whole = match body.format {
            Format::Multipart => parts.gather(self.document, self.schemas, schema)?,
            _ => self.schemas.whole(schema)?,
        };
        body.fields = parts.fields;
        body.file_fields = parts.file_fields;
        self.schemas.convert(&whole)
    }

    /// Returns the argument's name, which every client accepts and no other argument has.
    fn add(&mut self, name: &str, suffix: &str, schema: Value, is_required: bool) -> String {
        let mut argument = names::words(&name.replace('<', "_lt").replace('>', "_gt"));
        argument.truncate(56);
        if argument.is_empty() || self.properties.contains_key(&argument) {
            argument = format!("{argument}_{suffix}");
        }
        if self.properties.contains_key(&argument) {
            argument = names::with_digest(&argument, &format!("{suffix} {name}"));
        }
        self.properties.insert(argument.clone(), schema);
        self.required.extend(is_required.then(|| argument.clone()));
        argument
    }

    pub fn into_schema(self) -> Result<Value, String> {
        let mut schema = json!({ "type": "object", "properties": self.properties });
        if self.properties.is_empty() {
            // Some clients add keys of their own to a call that has none.
            schema["additionalProperties"] = true.into();
        }
        if !self.required.is_empty() {
            schema["required"] = self.required.into();
        }
        schema["$defs"] = self.schemas.definitions()?.into();
        Ok(schema)
    }
}

fn location_of(parameter: &Value, name: &str) -> Result<Location, String> {
    match parameter["in"].as_str().map(str::to_lowercase).as_deref() {
        Some("path") => Ok(Location::Path),
        Some("query") => Ok(Location::Query),
        Some("cookie") => Ok(Location::Cookie),
        Some("header") => (HeaderName::try_from(name).map(Location::Header))
            .map_err(|_| format!("{name:?} cannot be the name of a header")),
        _ => Err(format!(
            "the parameter {name:?} is not in the path, the query, a header or a cookie"
        )),
    }
}

/// Whether the body's fields can become separate arguments without losing a rule of its schema.
fn is_spread(schema: &Value, body: &Body) -> bool {
    let has = |keyword: &str| schema.get(keyword).is_some_and(|content| *content != false);
    body.format != Format::File
        && has("properties")
        && !["anyOf", "additionalProperties", "patternProperties"]
            .into_iter()
            .any(has)
        && (body.is_required || !has("required"))
}
