//! The schema of a tool's arguments: what is published, and how a value is validated, repaired and
//! read.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    check::{self, Problems},
    formats::Direction,
    graph::{NodeId, ROOT, SchemaGraph},
    keywords::Object,
    params::{self, Param, Signature},
    portable::{self, SchemaFn},
    read::{self, CheckedKeys, Unreadable},
};

/// The schema of what a caller sends, ready to check values.
pub struct Input {
    published: Value,
    /// The published schema, with null wherever the Rust type takes it, and with the formats that
    /// clients do not know.
    enforced: SchemaGraph,
    /// The published schema with its aliases and unlisted properties, if it has any.
    contract: Option<Value>,
    signature: Signature,
    /// Whether an alias could be mistaken for a key of a flattened map, and so escape its field's
    /// bounds.
    may_hide_aliases: bool,
    checked_keys: CheckedKeys,
}

impl Input {
    /// An object with a key for each parameter. `Err` names each option that does not fit its type.
    pub fn of_params(params: impl IntoIterator<Item: Into<Param>>) -> Result<Self, String> {
        let params: Vec<_> = params.into_iter().map(Into::into).collect();
        let (schema, signature) = params::of_params(&params)?;
        let input = Self::from_normal_form(schema)?;
        Ok(Self {
            signature,
            may_hide_aliases: input.enforced.has_open_struct(),
            ..input
        })
    }

    /// One whole type, such as a settings struct or a form.
    pub fn of_type(of: SchemaFn) -> Result<Self, String> {
        Self::from_normal_form(portable::of_type(of, Direction::Input)?)
    }

    /// A schema that is published and enforced as its author wrote it.
    pub fn hand_written(schema: Value) -> Result<Self, String> {
        expect_object(&schema)?;
        Self::new(schema.clone(), None, schema)
    }

    /// A schema in draft 2020-12, made as portable as that of a Rust type. Its references must
    /// point into its `$defs`.
    pub fn portable(schema: Value) -> Result<Self, String> {
        expect_object(&schema)?;
        Self::from_normal_form(portable::of_schema(
            crate::keywords::into_object(schema),
            Direction::Input,
        ))
    }

    fn from_normal_form(enforced: Object) -> Result<Self, String> {
        let mut published = enforced.clone();
        portable::publish(&mut published, Direction::Input);
        let contract = published.clone();
        let contract = portable::hide_unpublished(&mut published).then(|| contract.into());
        Self::new(published.into(), contract, enforced.into())
    }

    fn new(published: Value, contract: Option<Value>, enforced: Value) -> Result<Self, String> {
        Ok(Self {
            published,
            enforced: SchemaGraph::new(enforced)?,
            contract,
            signature: Signature::default(),
            may_hide_aliases: false,
            checked_keys: CheckedKeys::default(),
        })
    }

    /// A copy with one more required key. `schema` must be a valid schema.
    #[must_use]
    pub fn with_required(&self, key: &str, schema: &Value) -> Self {
        self.with_key(key, schema, true)
    }

    /// A copy with one more optional key. `schema` must be a valid schema.
    #[must_use]
    pub fn with_optional(&self, key: &str, schema: &Value) -> Self {
        self.with_key(key, schema, false)
    }

    fn with_key(&self, key: &str, schema: &Value, is_required: bool) -> Self {
        let extended = |root: &Value| {
            let mut root = root.clone();
            root["properties"][key] = schema.clone();
            if !is_required {
                return root;
            }
            match root["required"].as_array_mut() {
                Some(required) if required.iter().any(|name| name == key) => {}
                Some(required) => required.push(key.into()),
                None => root["required"] = vec![key].into(),
            }
            root
        };
        Self {
            published: extended(&self.published),
            enforced: SchemaGraph::new_unchecked(extended(&self.enforced.schema)),
            contract: self.contract.as_ref().map(extended),
            signature: self.signature.clone(),
            may_hide_aliases: self.may_hide_aliases,
            checked_keys: CheckedKeys::default(),
        }
    }

    /// The schema that clients get.
    pub fn published(&self) -> &Value {
        &self.published
    }

    /// The schema to store for [`compare`](crate::compare): the published one, with its aliases and
    /// unlisted properties.
    pub fn contract(&self) -> &Value {
        self.contract.as_ref().unwrap_or(&self.published)
    }

    /// Whether a key at the root has this name, or has it as an alias.
    pub fn declares(&self, key: &str) -> bool {
        let root = &self.enforced[ROOT];
        root.properties.contains_key(key) || root.aliased_by(key).is_some()
    }

    /// The places where the schema allows a value that serde cannot read into the parameter's type.
    pub fn unreadable(&self) -> &[Unreadable] {
        &self.signature.unreadable
    }

    /// The places where sample values could not prove that serde keeps every key and respects every
    /// bound.
    pub fn unchecked(&self) -> &[Unreadable] {
        &self.signature.unchecked
    }

    /// Whether the value is valid as it is.
    pub fn accepts(&self, value: &Value) -> bool {
        self.enforced.accepts(ROOT, value)
            && !(self.may_hide_aliases && self.alias_in(&self.enforced, value).is_some())
    }

    /// Validates a value that is to be shown to clients. It gets no repair, and must fit the
    /// published schema too, which may lack a null or an unlisted property.
    pub fn check_strictly(&self, value: &Value) -> Result<(), Problems> {
        let check = |graph: &SchemaGraph| {
            if graph.accepts(ROOT, value) {
                Ok(())
            } else {
                Err(check::report(graph, value))
            }
        };
        check(&self.enforced)?;
        if self.contract.is_some() || value.to_string().contains("null") {
            check(&SchemaGraph::new_unchecked(self.published.clone()))?;
        }
        Ok(())
    }

    /// Validates a value, and repairs it in place if it is invalid and can be repaired.
    pub fn check(&self, value: &mut Value) -> Result<(), Problems> {
        if self.accepts(value) {
            return Ok(());
        }
        self.repair(value)
    }

    /// Repairs a value that [`accepts`](Self::accepts) refused, or says what is still wrong.
    pub fn repair(&self, value: &mut Value) -> Result<(), Problems> {
        let mut graph = Cow::Borrowed(&self.enforced);
        loop {
            check::repair(&graph, value);
            let is_valid = graph.accepts(ROOT, value);
            if (!is_valid || self.may_hide_aliases)
                && let Some((id, alias, name)) = self.alias_in(&graph, value)
            {
                graph.to_mut().add_alias(id, alias, name);
            } else if is_valid {
                return Ok(());
            } else {
                return Err(check::report(&graph, value));
            }
        }
    }

    /// Finds a key in the value that is an alias which serde did not reveal at startup.
    fn alias_in(&self, graph: &SchemaGraph, value: &Value) -> Option<(NodeId, String, String)> {
        let all = value.as_object()?;
        self.signature.params.iter().find_map(|&(name, try_read)| {
            if let Some(own) = self.keys_of(name, all) {
                return read::alias_in(graph, ROOT, &own, try_read);
            }
            read::alias_in(graph, graph[ROOT].member(name)?, all.get(name)?, try_read)
        })
    }

    /// Rewrites `3.0` as `3` where the schema wants an integer: JSON Schema takes both, and serde
    /// does not. Returns whether anything changed.
    pub fn retype(&self, value: &mut Value) -> bool {
        check::retype(&self.enforced, value)
    }

    /// Reads the valid value of one key into its type. Unlike serde alone, it fails where a
    /// flattened `Option` would lose what was sent.
    pub fn read<T: DeserializeOwned>(&self, key: &str, value: &Value) -> Result<T, Unreadable> {
        read::read(&self.enforced, &self.checked_keys, Some(key), value)
            .map_err(|error| error.under(key))
    }

    /// Reads the flattened parameter of this name from all the valid arguments.
    pub fn read_flattened<T: DeserializeOwned>(
        &self,
        name: &str,
        all: &Object,
    ) -> Result<T, Unreadable> {
        let own = self
            .keys_of(name, all)
            .unwrap_or_else(|| Object::new().into());
        read::read(&self.enforced, &self.checked_keys, None, &own)
    }

    /// The part of the arguments that a parameter reads, if it is flattened.
    fn keys_of(&self, name: &str, all: &Object) -> Option<Value> {
        let mut flattened = self.signature.flattened.iter();
        let (_, keys) = flattened.find(|(own, _)| *own == name)?;
        let member = |key: &String| Some((key.clone(), all.get(key)?.clone()));
        Some(keys.iter().filter_map(member).collect())
    }
}

fn expect_object(schema: &Value) -> Result<(), String> {
    if schema["type"] == "object" {
        Ok(())
    } else {
        Err(r#"its input schema needs "type": "object" at the root"#.to_owned())
    }
}
