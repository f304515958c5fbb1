//! Takes the keys that were not chosen out of a result.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};
use toolrack_core::{
    Content, Output,
    extension::{CallResult, Payload},
};

/// What one call has chosen.
pub(super) struct Selection<'a> {
    pub keys: Vec<&'a str>,
    pub is_page: bool,
}

impl Selection<'_> {
    pub fn apply(&self, output: Output) -> CallResult {
        let narrowed = match output.payload() {
            Payload::Json(json) => Payload::Json(self.narrow(json)?),
            Payload::Page(json) => Payload::Page(self.narrow(json)?),
            Payload::ContentAndJson(both) => {
                let (blocks, json) = &**both;
                let narrowed = self.narrow(json)?;
                let copy = Content::from(json.as_str());
                let blocks = blocks.iter().map(|block| {
                    if *block == copy {
                        Content::from(narrowed.as_str())
                    } else {
                        block.clone()
                    }
                });
                Payload::ContentAndJson(Box::new((blocks.collect(), narrowed)))
            }
            _ => return output.edit_data(|data| self.narrow_value(data)),
        };
        Ok(narrowed.into())
    }

    /// Copies the values that stay as text, so that numbers keep every digit.
    fn narrow(&self, json: &str) -> serde_json::Result<String> {
        if !self.is_page {
            return self.narrow_items(json);
        }
        rewrite_object(json, |key, value| match key {
            "items" => self.narrow_items(value).map(Some),
            _ => Ok(Some(value.to_owned())),
        })
    }

    /// Narrows each item of a list, or else the value itself.
    fn narrow_items(&self, json: &str) -> serde_json::Result<String> {
        let narrow = |item: &str| {
            rewrite_object(item, |key, value| {
                Ok(self.keys.contains(&key).then(|| value.to_owned()))
            })
        };
        if !json.trim_start().starts_with('[') {
            return narrow(json);
        }
        let mut items = Vec::new();
        for item in serde_json::from_str::<Vec<&RawValue>>(json)? {
            items.push(narrow(item.get())?);
        }
        Ok(format!("[{}]", items.join(",")))
    }

    /// The same for the data of a verbatim result, which has already been parsed.
    fn narrow_value(&self, data: &mut Value) {
        let data = if self.is_page {
            data.get_mut("items")
        } else {
            Some(data)
        };
        let items = match data {
            Some(Value::Array(items)) => items.as_mut_slice(),
            Some(item) => std::slice::from_mut(item),
            None => return,
        };
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.retain(|key, _| self.keys.contains(&key.as_str()));
        }
    }
}

/// Gives each member of an object the JSON that `change` returns, or drops it for `None`. What is
/// not an object, such as null, stays as it is.
fn rewrite_object(
    json: &str,
    change: impl Fn(&str, &str) -> serde_json::Result<Option<String>>,
) -> serde_json::Result<String> {
    if !json.trim_start().starts_with('{') {
        return Ok(json.to_owned());
    }
    let mut members = Vec::from_iter(serde_json::from_str::<BTreeMap<String, &RawValue>>(json)?);
    // Each value borrows from `json`, so this is the order in which they were written.
    members.sort_by_key(|(_, value)| value.get().as_ptr());
    let mut kept = Vec::new();
    for (key, value) in members {
        if let Some(value) = change(&key, value.get())? {
            kept.push(format!("{}:{value}", Value::String(key)));
        }
    }
    Ok(format!("{{{}}}", kept.join(",")))
}
