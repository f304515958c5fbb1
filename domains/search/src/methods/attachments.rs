//! Files that a research question brings along, read from one folder and nowhere else.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::{Redactor, StartError, Startup, ToolError};

use super::{private_files, text::decode};
use crate::output::markdown::{inline, lines, one_line};

/// For one file, and for all that one question attaches.
const MAX_BYTES: usize = 1 << 20;
const FIRST_LINES: usize = 500;
const LAST_LINES: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct Attachment {
    /// A text file under the server's RESEARCH_FILES_ROOT: relative to it, or absolute.
    #[schemars(length(min = 1, max = 1024))]
    path: String,
    /// The first line to attach, counted from 1.
    #[schemars(range(min = 1))]
    start_line: Option<u32>,
    /// The last line to attach.
    #[schemars(range(min = 1))]
    end_line: Option<u32>,
    /// What the file is, and what to look at.
    #[schemars(length(max = 5000))]
    description: Option<String>,
}

/// The attachments of one question.
#[derive(Default)]
pub struct Attached {
    /// Follows the question in the prompt.
    pub prompt: String,
    /// Lines of Markdown on what the model did not get.
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub struct FilesRoot {
    root: PathBuf,
    redactor: Redactor,
    settings_file: Option<PathBuf>,
}

impl FilesRoot {
    pub fn new(root: &str, startup: &Startup) -> Result<Self, StartError> {
        match Path::new(root).canonicalize() {
            Ok(root) if root.is_dir() => Ok(Self {
                root,
                redactor: startup.redactor(),
                settings_file: startup.settings_file().map(Path::to_owned),
            }),
            _ => Err(StartError::new(format!(
                "RESEARCH_FILES_ROOT must be a folder, and {root:?} is not one"
            ))),
        }
    }

    /// Reads the files, off the async threads. A missing file or a bad range becomes a note; a
    /// file that may not be sent fails the call.
    pub async fn attach(&self, attachments: Vec<Attachment>) -> Result<Attached, ToolError> {
        let files = self.clone();
        toolrack::platform::spawn_blocking(move || files.attach_now(&attachments)).await?
    }

    fn attach_now(&self, attachments: &[Attachment]) -> Result<Attached, ToolError> {
        let mut attached = Attached::default();
        for attachment in attachments {
            let name = inline(&attachment.path, 200);
            let (block, note) = match self.read(&attachment.path, &name)? {
                Some(text) => excerpt(&text, attachment),
                None => (
                    String::new(),
                    Some("Not attached: there is no such file.".into()),
                ),
            };
            let heading = format!("## Attached file: {}", one_line(&attachment.path));
            for paragraph in [
                Some(&heading),
                attachment.description.as_ref(),
                note.as_ref(),
                Some(&block),
            ]
            .into_iter()
            .flatten()
            {
                attached.prompt.push_str("\n\n");
                attached.prompt.push_str(paragraph);
            }
            attached
                .notes
                .extend(note.map(|note| format!("File {name}. {note}")));
            if attached.prompt.len() > MAX_BYTES {
                return Err(ToolError::bad_input(
                    "One question's attachments come to more than 1 MiB.",
                ));
            }
        }
        Ok(attached)
    }

    /// The file's text, or `None` if the root has no such file.
    fn read(&self, path: &str, name: &str) -> Result<Option<String>, ToolError> {
        let outside =
            || ToolError::forbidden(format!("The file {name} is not under RESEARCH_FILES_ROOT."));
        let refuse = |why: &str| ToolError::bad_input(format!("The file {name} {why}."));
        let private = |why: &str| {
            ToolError::forbidden(format!("The file {name} {why}, so it is never attached."))
                .with_hint("Put the lines that matter into the question itself, without secrets.")
        };

        // Judged by the nearest part that exists, so the answer for a path outside the root does
        // not tell whether the file is there.
        let path = self.root.join(path);
        let existing = path
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok())
            .ok_or_else(outside)?;
        let real = existing
            .canonicalize()
            .ok()
            .filter(|real| real.starts_with(&self.root))
            .ok_or_else(outside)?;
        // Both as asked for and where its links lead. The root itself may be in a hidden folder.
        let mut below_root = [&path, &real]
            .into_iter()
            .filter_map(|path| path.strip_prefix(&self.root).ok());
        if let Some(why) = below_root.find_map(private_files::by_name) {
            return Err(private(why));
        }
        if existing != path {
            return match path.symlink_metadata().map_err(|error| error.kind()) {
                Err(ErrorKind::PermissionDenied) => {
                    Err(refuse("cannot be read: permission denied"))
                }
                _ => Ok(None),
            };
        }
        // Checked before opening, which would block on a pipe.
        if !real.is_file() {
            return Err(refuse("is not a regular file"));
        }
        // By identity, so a hard link or another letter case is no way round.
        let is_real = |file: &PathBuf| {
            file.is_file() && same_file::is_same_file(file, &real).unwrap_or(false)
        };
        if self.settings_file.as_ref().is_some_and(is_real) {
            return Err(private("is the server's settings file"));
        }

        let mut bytes = Vec::new();
        File::open(&real)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&format!("cannot be read: {}", error.kind())))?;
        if bytes.len() > MAX_BYTES {
            return Err(refuse("is larger than 1 MiB"));
        }
        let text = decode(&bytes, None).ok_or_else(|| refuse("is not text"))?;
        if private_files::holds_private_key(&text) {
            return Err(private("holds a private key"));
        }
        Ok(Some(self.redactor.redact(text)))
    }
}

/// The chosen lines as a numbered code block, and a note if some were left out.
fn excerpt(text: &str, attachment: &Attachment) -> (String, Option<String>) {
    let lines: Vec<&str> = lines(text.trim_end()).collect();
    let first = attachment.start_line.map_or(1, |line| line as usize);
    let last = attachment
        .end_line
        .map_or(lines.len(), |line| lines.len().min(line as usize));
    if first > last {
        let note = format!(
            "Not attached: it has {} lines, and none is in the range asked for.",
            lines.len()
        );
        return (String::new(), Some(note));
    }

    let gap = first + FIRST_LINES..(last + 1).saturating_sub(LAST_LINES);
    let note = (!gap.is_empty()).then(|| {
        format!(
            "Lines {} to {} were left out, for length.",
            gap.start,
            gap.end - 1
        )
    });
    // Each line starts with its number, so none can close the fence.
    let mut block = String::from("```\n");
    for number in (first..=last).filter(|number| !gap.contains(number)) {
        block.push_str(&format!("{number}: {}\n", lines[number - 1]));
    }
    (block + "```", note)
}
