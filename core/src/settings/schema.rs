use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toolrack_schema::{Input, SchemaFn};

use super::{Env, StartupError, env::EnvValue};

/// A settings struct, as the environment variables that fill it.
pub struct SettingsSchema {
    /// The validator of the struct, or why it has none. It is `None` for `()`, which has no
    /// settings.
    validator: Option<Result<Input, String>>,
    pub variables: Vec<Variable>,
}

/// One field of a settings struct, as an environment variable.
#[derive(Clone, Default)]
pub struct Variable {
    pub name: String,
    pub description: String,
    pub default: Option<Value>,
    pub required: bool,
    pub secret: bool,
    pub schema: Value,
    field: String,
}

impl SettingsSchema {
    pub fn new(settings: SchemaFn) -> Self {
        let input = Input::of_type(settings);
        let published = input.as_ref().map_or(&Value::Null, Input::published);
        let required = published["required"].as_array();
        let fields = published["properties"].as_object();
        let variables = fields
            .into_iter()
            .flatten()
            .map(|(field, schema)| Variable {
                name: field.to_uppercase(),
                description: schema["description"].as_str().unwrap_or("").to_owned(),
                default: schema.get("default").filter(|d| !d.is_null()).cloned(),
                required: required.is_some_and(|names| names.iter().any(|name| name == field)),
                secret: schema["writeOnly"] == true,
                schema: schema.clone(),
                field: field.clone(),
            });
        let variables = variables.collect();
        let validator = (published["type"] != "null").then_some(input);
        Self {
            validator,
            variables,
        }
    }

    pub fn of<T: JsonSchema>() -> Self {
        Self::new(SchemaGenerator::subschema_for::<T>)
    }

    /// Reads the struct as JSON, without its invalid values, and says what is wrong. No message
    /// quotes a value.
    pub fn read(&self, env: &Env) -> (Value, Vec<String>) {
        let validator = match &self.validator {
            Some(Ok(validator)) => validator,
            Some(Err(problem)) => return (Value::Object(Map::new()), vec![problem.clone()]),
            None => return (Value::Null, Vec::new()),
        };
        let mut problems = Vec::new();
        let set = self.variables.iter().filter_map(|variable| {
            let value = variable.value(env).map_err(|why| problems.push(why));
            Some((variable.field.clone(), Value::from(value.ok()??)))
        });
        let mut fields = Value::Object(set.collect());
        let invalid = validator.check(&mut fields).err();
        for problem in invalid.iter().flat_map(|problems| problems.iter()) {
            let field = problem.path.split(['.', '[']).next().unwrap_or_default();
            let variable = self.variables.iter().find(|v| v.field == field);
            problems.push(match variable {
                Some(variable) if variable.value(env).is_err() => continue,
                Some(variable) if env.get(&variable.name).is_none() => {
                    let purpose = variable.description.lines().next().unwrap_or_default();
                    format!("{} is not set. {purpose}", variable.name)
                }
                _ => format!("{} must be {}", field.to_uppercase(), problem.expected),
            });
            if let Value::Object(fields) = &mut fields {
                fields.remove(field);
            }
        }
        (fields, problems)
    }
}

impl Env {
    /// Reads a struct in which everything has a default. A bad value is reported and replaced by
    /// its default, so that startup can go on to find the other problems.
    pub fn load<T: DeserializeOwned + JsonSchema + Default>(
        &self,
        problems: &mut StartupError,
    ) -> T {
        let (fields, found) = SettingsSchema::of::<T>().read(self);
        problems.extend(found);
        problems
            .take(serde_json::from_value(fields))
            .unwrap_or_default()
    }
}

impl Variable {
    /// Whether it is set to something other than its default. A desktop bundle's form always passes
    /// the defaults.
    pub fn is_chosen(&self, env: &Env) -> bool {
        env.get(&self.name).is_some_and(|text| match &self.default {
            Some(Value::String(default)) => text != default,
            Some(default) => serde_json::from_str::<Value>(text).ok().as_ref() != Some(default),
            None => true,
        })
    }

    fn value<'a>(&self, env: &'a Env) -> Result<Option<&'a str>, String> {
        let name = &self.name;
        match env.entry(name) {
            Some(EnvValue::Invalid(why)) => Err(why.clone()),
            Some(EnvValue::Plain(value)) if self.refers_to_a_variable(value) => {
                let in_a_file = format!(", or put it in a file and name that in {name}_FILE");
                Err(format!(
                    "{name} refers to a variable, as in ${{NAME}}, and nothing has filled that in. Write the value itself{}.",
                    if self.secret { &in_a_file } else { "" }
                ))
            }
            _ => Ok(env.get(name)),
        }
    }

    /// Whether the value holds a placeholder that nothing has filled in, such as `${NAME}`,
    /// `$(NAME)` or `${input:key}`. In a secret, any `${...}` counts. Other text is allowed,
    /// because `Hello ${name}` may be a template and a bare `$` may be part of a password.
    fn refers_to_a_variable(&self, value: &str) -> bool {
        let inside = |open, close| {
            let rests = value.split::<&str>(open).skip(1);
            rests.filter_map(move |rest| Some(rest.split_once::<char>(close)?.0))
        };
        let is_name = |text: &str| {
            let name = text.split([':', '-']).next().unwrap_or_default();
            name.starts_with(|c: char| c.is_ascii_uppercase())
                && name
                    .chars()
                    .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
        };
        let is_a_clients = |text: &str| {
            ["user_config.", "env:", "input:"]
                .iter()
                .any(|kind| text.starts_with(kind))
        };
        inside("${", '}').any(|text| self.secret || is_name(text) || is_a_clients(text))
            || inside("$(", ')').any(is_name)
    }
}
