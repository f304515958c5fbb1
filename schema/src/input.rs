use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    check::{self, Problems},
    formats::Direction,
    keywords::Object,
    params::{self, Param},
    portable::{self, SchemaFn},
    read::{self, KeysThatCount, TryFn, Unreadable},
    shape::{Id, ROOT, Shape},
};

/// The schema of what a caller sends, ready to check values.
pub struct Input {
    published: Value,
    /// The published schema, with null wherever the Rust type takes it, and with the formats that
    /// clients do not know.
    enforced: Shape,
    /// The published schema with its aliases, if it has any.
    contract: Option<Value>,
    /// The name and the type of each parameter.
    params: Vec<(&'static str, TryFn)>,
    flattened: Vec<(&'static str, Vec<String>)>,
    /// Whether an alias could pass for a key of a flattened map, and so escape its field's bounds.
    may_hide_aliases: bool,
    unreadable: Vec<Unreadable>,
    unchecked: Vec<Unreadable>,
    keys_that_count: KeysThatCount,
}

impl Input {
    /// An object with a key for each parameter. `Err` names each option that does not fit its type.
    pub fn of_params(params: impl IntoIterator<Item: Into<Param>>) -> Result<Self, String> {
        let params: Vec<_> = params.into_iter().map(Into::into).collect();
        let signature = params::of_params(&params)?;
        let input = Self::from_normal_form(signature.schema)?;
        Ok(Self {
            params: params
                .iter()
                .map(|param| (param.name, param.ty.try_on))
                .collect(),
            flattened: signature.flattened,
            may_hide_aliases: input.enforced.has_open_struct(),
            unreadable: signature.unreadable,
            unchecked: signature.unchecked,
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
        Self::from_normal_form(portable::of_schema(crate::keywords::into_object(schema)))
    }

    fn from_normal_form(enforced: Object) -> Result<Self, String> {
        let mut published = enforced.clone();
        portable::publish(&mut published, Direction::Input);
        let contract = published.clone();
        let contract = portable::hide_aliases(&mut published).then(|| contract.into());
        Self::new(published.into(), contract, enforced.into())
    }

    fn new(published: Value, contract: Option<Value>, enforced: Value) -> Result<Self, String> {
        Ok(Self {
            published,
            enforced: Shape::new(enforced)?,
            contract,
            params: Vec::new(),
            flattened: Vec::new(),
            may_hide_aliases: false,
            unreadable: Vec::new(),
            unchecked: Vec::new(),
            keys_that_count: KeysThatCount::default(),
        })
    }

    /// The same object with one more key, which is required. `schema` must be a sound one.
    #[must_use]
    pub fn with_required(&self, key: &str, schema: &Value) -> Self {
        let extended = |root: &Value| {
            let mut root = root.clone();
            root["properties"][key] = schema.clone();
            match root["required"].as_array_mut() {
                Some(required) if required.iter().any(|name| name == key) => {}
                Some(required) => required.push(key.into()),
                None => root["required"] = vec![key].into(),
            }
            root
        };
        Self {
            published: extended(&self.published),
            enforced: Shape::of_excerpt(extended(self.enforced.whole())),
            contract: self.contract.as_ref().map(extended),
            params: self.params.clone(),
            flattened: self.flattened.clone(),
            may_hide_aliases: self.may_hide_aliases,
            unreadable: self.unreadable.clone(),
            unchecked: self.unchecked.clone(),
            keys_that_count: KeysThatCount::default(),
        }
    }

    /// The schema that clients get.
    pub fn published(&self) -> &Value {
        &self.published
    }

    /// The schema to store for [`compare`](crate::compare): the published one, with its aliases.
    pub fn contract(&self) -> &Value {
        self.contract.as_ref().unwrap_or(&self.published)
    }

    /// Whether a key at the root has this name, or has it as an alias.
    pub fn declares(&self, key: &str) -> bool {
        let root = &self.enforced[ROOT];
        root.properties.contains_key(key) || root.aliased_by(key).is_some()
    }

    /// The places where a parameter's type promises what serde cannot read.
    pub fn unreadable(&self) -> &[Unreadable] {
        &self.unreadable
    }

    /// The places where samples could not show that serde keeps every key and bound.
    pub fn unchecked(&self) -> &[Unreadable] {
        &self.unchecked
    }

    /// Whether the value is valid as it is.
    pub fn accepts(&self, value: &Value) -> bool {
        self.enforced.accepts(ROOT, value)
            && !(self.may_hide_aliases && self.alias_in(&self.enforced, value).is_some())
    }

    /// A valid value costs one validation. Any other is repaired in place, if it can be.
    pub fn check(&self, value: &mut Value) -> Result<(), Problems> {
        if self.accepts(value) {
            return Ok(());
        }
        self.repair(value)
    }

    /// Mends a value that [`accepts`](Self::accepts) refused, or says what is still wrong.
    pub fn repair(&self, value: &mut Value) -> Result<(), Problems> {
        let mut shape = Cow::Borrowed(&self.enforced);
        loop {
            check::repair(&shape, value);
            let is_valid = shape.accepts(ROOT, value);
            if (!is_valid || self.may_hide_aliases)
                && let Some((id, alias, name)) = self.alias_in(&shape, value)
            {
                shape.to_mut().add_alias(id, alias, name);
            } else if is_valid {
                return Ok(());
            } else {
                return Err(check::report(&shape, value));
            }
        }
    }

    /// An alias that was sent, and that serde did not list at startup.
    fn alias_in(&self, shape: &Shape, value: &Value) -> Option<(Id, String, String)> {
        let all = value.as_object()?;
        self.params.iter().find_map(|&(name, try_on)| {
            if self.flattened.iter().any(|(own, _)| *own == name) {
                return read::alias_in(shape, ROOT, &self.keys_of(name, all), try_on);
            }
            read::alias_in(shape, shape[ROOT].member(name)?, all.get(name)?, try_on)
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
        read::read(&self.enforced, &self.keys_that_count, Some(key), value)
            .map_err(|error| error.under(key))
    }

    /// Reads the flattened parameter of this name from all the valid arguments.
    pub fn read_flattened<T: DeserializeOwned>(
        &self,
        name: &str,
        all: &Object,
    ) -> Result<T, Unreadable> {
        read::read(
            &self.enforced,
            &self.keys_that_count,
            None,
            &self.keys_of(name, all),
        )
    }

    fn keys_of(&self, flattened: &str, all: &Object) -> Value {
        let keys = self.flattened.iter().filter(|(own, _)| *own == flattened);
        let keys = keys.flat_map(|(_, keys)| keys);
        keys.filter_map(|key| Some((key.clone(), all.get(key)?.clone())))
            .collect()
    }
}

fn expect_object(schema: &Value) -> Result<(), String> {
    match schema["type"] == "object" {
        true => Ok(()),
        false => Err(r#"its input schema needs "type": "object" at the root"#.to_owned()),
    }
}
