use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    check::{self, Problems},
    formats::Direction,
    keywords::Object,
    portable::{self, Flattened, Param, SchemaFn},
    read::{self, KeysThatCount, Unreadable},
    shape::{ROOT, Shape},
};

/// The schema of what a caller sends, ready to check values.
pub struct Input {
    published: Value,
    /// The published schema, with null wherever the Rust type takes it, and with the formats that
    /// clients do not know.
    enforced: Shape,
    /// The published schema with its aliases, if it has any.
    contract: Option<Value>,
    flattened: Flattened,
    keys_that_count: KeysThatCount,
}

impl Input {
    /// An object with a key for each parameter. `Err` names each option that does not fit its type.
    pub fn of_params(params: impl IntoIterator<Item: Into<Param>>) -> Result<Self, String> {
        let params: Vec<_> = params.into_iter().map(Into::into).collect();
        let (schema, flattened) = portable::of_params(&params)?;
        Ok(Self {
            flattened,
            ..Self::from_normal_form(schema)?
        })
    }

    /// One whole type, such as a settings struct or a form.
    pub fn of_type(of: SchemaFn) -> Result<Self, String> {
        Self::from_normal_form(portable::of_type(of, Direction::Input))
    }

    /// A schema that is published and enforced as its author wrote it.
    pub fn hand_written(schema: Value) -> Result<Self, String> {
        if schema["type"] != "object" {
            return Err(r#"its input schema needs "type": "object" at the root"#.to_owned());
        }
        Self::new(schema.clone(), None, schema)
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
            flattened: Vec::new(),
            keys_that_count: KeysThatCount::default(),
        })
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
        let is_alias = |schema: &Value| {
            let aliases = schema[crate::keywords::ALIASES].as_array();
            aliases.is_some_and(|aliases| aliases.iter().any(|alias| alias == key))
        };
        let properties = self.contract()["properties"].as_object();
        (properties.into_iter().flatten()).any(|(name, schema)| name == key || is_alias(schema))
    }

    /// Whether the value is valid as it is.
    pub fn accepts(&self, value: &Value) -> bool {
        self.enforced.accepts(ROOT, value)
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
        check::repair(&self.enforced, value);
        if self.accepts(value) {
            return Ok(());
        }
        Err(check::report(&self.enforced, value))
    }

    /// Rewrites `3.0` as `3` where the schema wants an integer: JSON Schema takes both, and serde
    /// does not. Returns whether anything changed.
    pub fn retype(&self, value: &mut Value) -> bool {
        check::retype(&self.enforced, value)
    }

    /// Reads the valid value of one key into its type. Unlike serde alone, it fails where a
    /// flattened `Option` would lose what was sent.
    pub fn read<T: DeserializeOwned>(&self, key: &str, value: &Value) -> Result<T, Unreadable> {
        let id = self.enforced[ROOT].member(key);
        read::read(&self.enforced, &self.keys_that_count, id, value)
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
            Some(ROOT),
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
