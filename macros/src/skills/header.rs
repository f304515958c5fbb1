//! The YAML header of a `SKILL.md`.

use serde_json::{Map, Value};
use yaml_rust2::{Yaml, YamlLoader};

use super::files::SkillResult;

const MAX_NAME_LEN: usize = 64;
const MAX_DESCRIPTION_LEN: usize = 1024;

/// The file with its header's fences as clients expect them, and the header as JSON.
pub fn check(text: &str, folder: &str) -> SkillResult<(String, String)> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let first = lines
        .iter()
        .position(|line| !line.trim().is_empty())
        .unwrap_or_default();
    let fenced = match &lines[first..] {
        [open, rest @ ..] if is_fence(open) => {
            rest.iter().position(is_fence).map(|end| rest.split_at(end))
        }
        _ => None,
    };
    let (yaml, rest) = fenced.ok_or("it must start with a header between two lines of `---`, which gives `name` and `description`")?;
    let yaml = yaml.concat();
    let body = rest[1..].concat();

    let documents = YamlLoader::load_from_str(&yaml).map_err(|error| {
        let line = first + 1 + error.marker().line();
        let why = error.info();
        format!(
            "line {line} is not valid YAML: {why}; put quotes around a value that has `: ` in it"
        )
    })?;
    let header = documents.first().map_or(Ok(Value::Null), to_json)?;
    let text_of = |key| {
        let text = header[key].as_str().filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| format!("its header needs a line `{key}: ...` with some text"))
    };
    check_name(text_of("name")?, folder)?;
    if text_of("description")?.chars().count() > MAX_DESCRIPTION_LEN {
        return Err(format!(
            "its `description` has more than {MAX_DESCRIPTION_LEN} characters"
        ));
    }
    Ok((format!("---\n{yaml}---\n{body}"), header.to_string()))
}

fn check_name(name: &str, folder: &str) -> SkillResult<()> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    if name.len() > MAX_NAME_LEN || !name.split('-').all(is_word) {
        return Err(format!(
            "the name `{name}` must be lowercase letters and digits, with single hyphens between them, and at most {MAX_NAME_LEN} characters"
        ));
    }
    if name != folder {
        return Err(format!(
            "the name `{name}` must be that of the skill's folder, `{folder}`"
        ));
    }
    Ok(())
}

fn to_json(yaml: &Yaml) -> SkillResult<Value> {
    Ok(match yaml {
        Yaml::Null => Value::Null,
        Yaml::Boolean(flag) => (*flag).into(),
        Yaml::Integer(number) => (*number).into(),
        Yaml::Real(_) => yaml.as_f64().into(),
        Yaml::String(text) => text.as_str().into(),
        Yaml::Array(items) => items.iter().map(to_json).collect::<SkillResult<_>>()?,
        Yaml::Hash(members) => {
            let members = members.iter().map(|(key, value)| {
                let key = match to_json(key)? {
                    Value::String(key) => key,
                    key => key.to_string(),
                };
                Ok((key, to_json(value)?))
            });
            members.collect::<SkillResult<Map<_, _>>>()?.into()
        }
        Yaml::Alias(_) | Yaml::BadValue => {
            return Err("its header has a value that JSON cannot hold".to_owned());
        }
    })
}
