//! What differs between the drafts of JSON Schema.

use serde_json::Value;

use crate::keywords::Object;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

impl Draft {
    /// The draft that `$schema` names, if it is a known one. MCP's default is 2020-12.
    pub fn of(root: &Value) -> Option<Self> {
        let Some(uri) = root.get("$schema") else {
            return Some(Self::V2020);
        };
        let (_, path) = uri.as_str()?.split_once("://json-schema.org/")?;
        match path.trim_end_matches('#') {
            "draft-04/schema" => Some(Self::V4),
            "draft-06/schema" => Some(Self::V6),
            "draft-07/schema" => Some(Self::V7),
            "draft/2019-09/schema" => Some(Self::V2019),
            "draft/2020-12/schema" | "schema" => Some(Self::V2020),
            _ => None,
        }
    }

    /// Whether this draft has the keyword. A keyword of another draft is ignored.
    pub fn knows(self, keyword: &str) -> bool {
        match keyword {
            "id" => self == Self::V4,
            "$id" | "const" | "contains" | "propertyNames" => self >= Self::V6,
            "if" | "then" | "else" => self >= Self::V7,
            "$anchor"
            | "dependentRequired"
            | "dependentSchemas"
            | "minContains"
            | "maxContains"
            | "unevaluatedItems"
            | "unevaluatedProperties" => self >= Self::V2019,
            "$recursiveRef" | "$recursiveAnchor" => self == Self::V2019,
            "prefixItems" | "$dynamicRef" | "$dynamicAnchor" => self == Self::V2020,
            "additionalItems" => self < Self::V2020,
            _ => true,
        }
    }

    /// The keywords of a schema that count. Before 2019-09, `$ref` hides all beside it.
    pub fn keywords(self, schema: &Object) -> impl Iterator<Item = (&str, &Value)> {
        let only_reference = self < Self::V2019 && schema.contains_key("$ref");
        let all = schema
            .iter()
            .map(|(keyword, content)| (keyword.as_str(), content));
        all.filter(move |(keyword, _)| {
            self.knows(keyword) && (!only_reference || *keyword == "$ref")
        })
    }
}
