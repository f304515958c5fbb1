//! The server's own settings structs. Building a form is most of the work of starting a small
//! server, so it is done only for a struct of which some variable is set.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Deserializer, Error, Visitor, value};

use super::{Env, SettingsSchema, StartupError};

pub(super) struct Own {
    fields: LazyLock<&'static [&'static str]>,
    pub form: LazyLock<SettingsSchema>,
    pub may_have_secrets: bool,
}

impl Own {
    pub const fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        Self {
            fields: LazyLock::new(fields_of::<T>),
            form: LazyLock::new(SettingsSchema::of::<T>),
            may_have_secrets: true,
        }
    }

    pub const fn without_secrets(mut self) -> Self {
        self.may_have_secrets = false;
        self
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.fields.iter().map(|field| field.to_uppercase())
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|it| it.eq_ignore_ascii_case(name))
            && !name.contains(|letter: char| letter.is_ascii_lowercase())
    }

    /// Its form, if one of its variables is set, itself or through `NAME_FILE`.
    pub fn form_in_use(&self, env: &Env) -> Option<&SettingsSchema> {
        let is_ours =
            |set: &str| self.has(set) || set.strip_suffix("_FILE").is_some_and(|it| self.has(it));
        env.names().any(is_ours).then(|| &*self.form)
    }

    pub fn load<T: DeserializeOwned + Default>(&self, env: &Env, problems: &mut StartupError) -> T {
        (self.form_in_use(env)).map_or_else(T::default, |form| form.load(env, problems))
    }
}

fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut fields));
    fields
}

/// Notes the fields that a struct asks for, and gives it none.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(Error::custom("only the names are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
