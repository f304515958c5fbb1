//! Serves the files of a domain's skills as resources.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::instances::DomainInstance;
use crate::{
    catalog::{Definition, EmbeddedFile, Primitive, Spec},
    entry::SkillEntry,
};

/// The characters of a file's path that are percent-encoded in its URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'/');

/// One resource for each of a skill's files.
pub(super) fn files_of(skill: &SkillEntry, domain: &DomainInstance) -> Vec<Definition> {
    let frontmatter: Value = serde_json::from_str(skill.frontmatter).expect("the macro wrote it");
    let name_of = |path| format!("{}/{}", skill.name, utf8_percent_encode(path, RESERVED));
    let uri_of = |path| format!("skill://{}", name_of(path));
    let manifest = skill.files.iter().map(|&(path, bytes)| {
        let digest: String = Sha256::digest(bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        json!({ "uri": uri_of(path), "digest": format!("sha256:{digest}"), "size": bytes.len() })
    });
    let entry = json!({ "uri": uri_of("SKILL.md"), "frontmatter": frontmatter, "resources": manifest.collect::<Value>() });

    let files = skill.files.iter().map(|&(path, bytes)| {
        let description = format!("A file of the skill `{}`.", skill.name);
        let mut spec = Spec::new(
            Primitive::Resource,
            &domain.name,
            name_of(path),
            description,
        );
        spec.title = path.to_owned();
        if path == "SKILL.md" {
            let description = frontmatter["description"].as_str().unwrap_or_default();
            spec = Spec::new(Primitive::Resource, &domain.name, skill.name, description);
            spec.embedded = Some(EmbeddedFile::Skill(entry.clone()));
        }
        spec.notes.source = domain.entry.source.to_string();
        Definition::file(spec, uri_of(path), mime_type_of(path, bytes), bytes.into())
    });
    files.collect()
}

/// A file's media type. It tells apart only the types that clients treat specially.
fn mime_type_of(path: &str, bytes: &[u8]) -> &'static str {
    let extension = path.rsplit('.').next().unwrap_or_default();
    match extension.to_ascii_lowercase().as_str() {
        "md" => "text/markdown",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        _ if str::from_utf8(bytes).is_ok() => "text/plain",
        _ => "application/octet-stream",
    }
}
