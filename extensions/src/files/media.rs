//! A file's name and media type, which strangers choose, and the limits on a file.

use std::path::Path;

use bytesize::ByteSize;
use mime::Mime;
use serde::{Deserialize, Serialize};

use super::error::FileError;

pub(super) const UNKNOWN_TYPE: &str = "application/octet-stream";
const DEFAULT_NAME: &str = "file";
const MAX_NAME_BYTES: usize = 255;
const MAX_TYPE_BYTES: usize = 255;

/// The last part of a path, without the characters that would break a line or reverse the text.
pub(super) fn clean_name(name: &str) -> String {
    let is_directional = |c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let last = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = last.replace(|c: char| c.is_control() || is_directional(c), "");
    let name = name.trim();
    // The end has the extension, so a long name loses its start.
    match &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..] {
        "" | "." | ".." => DEFAULT_NAME.to_owned(),
        name => name.to_owned(),
    }
}

/// The name's extension in lower case, if it is in the table of media types.
pub(super) fn known_extension(name: &str) -> Option<String> {
    let extension = Path::new(name).extension()?.to_str()?.to_ascii_lowercase();
    let is_plain = extension.bytes().all(|it| it.is_ascii_alphanumeric());
    (is_plain && !mime_guess::from_ext(&extension).is_empty()).then_some(extension)
}

pub(super) fn type_of_name(name: &str) -> Option<Mime> {
    mime_guess::from_path(name).first()
}

/// `None` unless it names one type that says something about the file.
pub(super) fn parse_type(text: &str) -> Option<Mime> {
    let is_plain = text.len() <= MAX_TYPE_BYTES && text.bytes().all(|it| matches!(it, b' '..=b'~'));
    let media_type: Mime = text.trim().parse().ok().filter(|_| is_plain)?;
    let essence = media_type.essence_str();
    (essence != UNKNOWN_TYPE && !essence.contains('*')).then_some(media_type)
}

/// The declared type without its parameters, or else the one that the name suggests.
pub(super) fn essence_of(declared: Option<&str>, name: &str) -> String {
    let media_type = declared.and_then(parse_type).or_else(|| type_of_name(name));
    media_type.map_or(UNKNOWN_TYPE.to_owned(), |it| it.essence_str().to_owned())
}

/// What one file may be. An upload link keeps its limits in the storage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Limits {
    pub max_bytes: Option<u64>,
    /// Media types, ranges such as `image/*`, and extensions such as `.csv`. With none, any file fits.
    pub accept: Vec<String>,
}

impl Limits {
    pub fn set_max_size(&mut self, text: &str) -> Result<(), String> {
        let size = text.parse::<ByteSize>().ok().filter(|it| it.0 > 0);
        let size = size.ok_or(format!(
            r#"its `max_size` is {text:?}, and must be a size such as "20 MB""#
        ))?;
        self.max_bytes = Some(size.0);
        Ok(())
    }

    pub fn set_accept(&mut self, text: &str) -> Result<(), String> {
        let is_valid = |entry: &String| match entry.strip_prefix('.') {
            Some(extension) => !extension.is_empty() && !extension.contains([' ', '/', '*']),
            None => entry.parse::<Mime>().is_ok_and(|it| {
                let is_range = it.subtype() == mime::STAR && it.type_() != mime::STAR;
                it.essence_str() == entry
                    && !entry.ends_with('/')
                    && (is_range || !entry.contains('*'))
            }),
        };
        let entries = text.split(',').map(|it| it.trim().to_ascii_lowercase());
        self.accept = entries.collect();
        if !self.accept.iter().all(is_valid) {
            return Err(format!(
                r#"its `accept` is {text:?}, and must list media types or extensions, as in "application/pdf, image/*, .csv""#
            ));
        }
        Ok(())
    }

    /// The limits that admit what either admits.
    pub fn union(mut self, other: Self) -> Self {
        self.max_bytes = self.max_bytes.zip(other.max_bytes).map(|(a, b)| a.max(b));
        if self.accept.is_empty() || other.accept.is_empty() {
            self.accept.clear();
        } else {
            self.accept.extend(other.accept);
            self.accept.sort();
            self.accept.dedup();
        }
        self
    }

    /// Whether every file that `other` admits fits these too.
    pub fn admits_all_of(&self, other: &Self) -> bool {
        let covers = |wanted: &String| {
            self.accept.iter().any(|own| {
                own == wanted
                    || own
                        .strip_suffix('*')
                        .is_some_and(|start| wanted.starts_with(start))
            })
        };
        self.max_bytes_within(u64::MAX) >= other.max_bytes_within(u64::MAX)
            && (self.accept.is_empty()
                || !other.accept.is_empty() && other.accept.iter().all(covers))
    }

    /// The lower of its own limit and the server's.
    pub fn max_bytes_within(&self, of_server: u64) -> u64 {
        self.max_bytes.map_or(of_server, |own| own.min(of_server))
    }

    /// `media_type` has no parameters.
    pub fn check_type(&self, name: &str, media_type: &str) -> Result<(), FileError> {
        let name = name.to_ascii_lowercase();
        let fits = |entry: &String| match entry.strip_suffix('*') {
            Some(start) => media_type.starts_with(start),
            None if entry.starts_with('.') => name.ends_with(entry),
            None => media_type == entry,
        };
        if self.accept.is_empty() || self.accept.iter().any(fits) {
            return Ok(());
        }
        Err(FileError::NotAccepted {
            media_type: media_type.to_owned(),
            accept: self.accept.join(", "),
        })
    }
}

pub(super) fn check_size(size: u64, max_bytes: u64) -> Result<(), FileError> {
    if size > max_bytes {
        return Err(FileError::TooLarge(max_bytes));
    }
    Ok(())
}
