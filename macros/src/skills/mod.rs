//! `skills = "folder"`: reads a folder of Agent Skills, checks it, and embeds it.

mod files;
mod header;
#[cfg(test)]
mod tests;

use std::path::{self, Path};

use proc_macro2::TokenStream;
use quote::quote;
use syn::{LitStr, Result};

use self::files::{File, SkillResult, error_at};
use crate::{errors::fail, runtime::TOOLRACK};

/// A slice of `Skill`s. As with `include_str!`, the path starts at the source file's folder.
pub fn embed(folder: &LitStr) -> Result<TokenStream> {
    // Only an editor expands a macro that is in no file.
    let Some(source) = folder.span().unwrap().local_file() else {
        return Ok(quote!(&[]));
    };
    let path = source.parent().unwrap_or(&source).join(folder.value());
    skills_in(&path).or_else(|why| fail(folder, why))
}

fn skills_in(folder: &Path) -> SkillResult<TokenStream> {
    let mut entries = files::entries_of(folder)?;
    entries.retain(|entry| entry.is_dir());
    if entries.is_empty() || folder.join(files::MAIN).exists() {
        let example = folder.join("my-skill").join(files::MAIN);
        let why = format!(
            "give each skill a folder of its own in it, as in {}",
            example.display()
        );
        return Err(error_at(folder, why));
    }
    let skills: Vec<_> = entries
        .iter()
        .map(|entry| skill(entry))
        .collect::<SkillResult<_>>()?;
    Ok(quote!(&[#(#skills),*]))
}

fn skill(folder: &Path) -> SkillResult<TokenStream> {
    let mut files = files::read_skill(folder)?;
    let Some(File {
        on_disk,
        markdown: Some(text),
        ..
    }) = files.iter_mut().find(|file| file.path == files::MAIN)
    else {
        return Err(error_at(folder, "a skill needs a SKILL.md"));
    };
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let frontmatter;
    (*text, frontmatter) = header::check(text, &name).map_err(|why| error_at(on_disk, why))?;
    let files: Vec<_> = files.iter().map(embedded).collect::<SkillResult<_>>()?;
    Ok(quote! {
        #TOOLRACK::__private::SkillEntry {
            name: #name,
            frontmatter: #frontmatter,
            files: &[#(#files),*],
        }
    })
}

fn embedded(
    File {
        path,
        on_disk,
        markdown,
    }: &File,
) -> SkillResult<TokenStream> {
    let absolute = path::absolute(on_disk).map_err(|error| error_at(on_disk, error))?;
    let absolute = absolute.to_string_lossy();
    let stored = quote!(::core::include_bytes!(#absolute));
    Ok(match markdown {
        // Including the file is what makes Cargo build again when it changes.
        Some(text) => {
            quote!((#path, { const _: &[::core::primitive::u8] = #stored; #text.as_bytes() }))
        }
        None => quote!((#path, #stored)),
    })
}
