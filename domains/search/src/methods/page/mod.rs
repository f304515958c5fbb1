//! A download into Markdown.

mod limits;

use std::sync::Arc;

use encoding_rs::Encoding;
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::Handlers,
    node::{Node, Tree},
    options::{BulletListMarker, NestingDepthLimit, Options},
};
use tokio::sync::Semaphore;

use super::text::decode;
use crate::{
    failure::{Code, Failure},
    services::scrapedo::{Download, Mode},
};

const CONCURRENCY: usize = 4;
const SKIPPED: [&str; 9] = [
    "script", "style", "nav", "footer", "aside", "noscript", "svg", "template", "iframe",
];
/// A page with scripts and fewer letters than this in its body has yet to be drawn by them.
const SHELL_LETTERS: usize = 50;

pub struct Page {
    pub markdown: String,
    pub mode: Mode,
    /// Sentences, in plain text, on what is missing from it.
    pub notes: Vec<String>,
    pub is_shell: bool,
}

/// Converts pages off the async threads, a few at a time.
pub struct Cleaner(Arc<Semaphore>);

impl Cleaner {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(CONCURRENCY)))
    }

    pub async fn clean(&self, download: Download) -> Result<Page, Failure> {
        let slot = self.0.clone().acquire_owned().await.expect("never closed");
        let cleaning = toolrack::platform::spawn_blocking(move || {
            // Held here, since a conversion runs to its end even if its call is cancelled.
            let _slot = slot;
            clean(&download)
        });
        cleaning
            .await
            .unwrap_or_else(|panic| Err(unconvertible(&panic)))
    }
}

fn clean(download: &Download) -> Result<Page, Failure> {
    let content_type = download.content_type.as_ref();
    let charset = content_type.and_then(|mime| mime.get_param(mime::CHARSET));
    let in_header = charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
    let read = |declared| {
        decode(&download.bytes, declared).ok_or_else(|| {
            let kind = content_type.map_or("binary data", |mime| mime.essence_str());
            Failure::new(Code::Unsupported, format!("The page is not text ({kind})."))
        })
    };
    let mut text = read(in_header)?;
    let mut page = Page {
        markdown: String::new(),
        mode: download.mode,
        notes: Vec::new(),
        is_shell: false,
    };
    page.notes.extend(
        download
            .cut
            .map(|why| format!("This is only the start of the page: {why}.")),
    );

    let is_html = match content_type.map(|mime| mime.essence_str()) {
        Some("text/html" | "application/xhtml+xml") => text.contains('<'),
        None | Some("text/plain") => text.trim_start().starts_with('<'),
        Some(_) => false,
    };
    if !is_html {
        page.markdown = text.trim_end().to_owned();
        return Ok(page);
    }

    let mut survey = limits::survey(&text);
    // A browser has decoded a rendered page already, and left its `<meta>` as it was.
    if in_header.is_none() && survey.encoding.is_some() && download.mode == Mode::Plain {
        let as_declared = read(survey.encoding)?;
        if as_declared != text {
            survey = limits::survey(&as_declared);
            text = as_declared;
        }
    }
    let html = &text[..survey.affordable];
    if html.len() < text.len() {
        page.notes.push(
            "This is only the start of the page: the rest is too deeply nested or too complex."
                .into(),
        );
    }
    let converter = converter();
    let tree = converter
        .html_to_tree(html)
        .map_err(|error| unconvertible(&error))?;
    page.markdown = without_blank_runs(
        &converter
            .convert(&tree)
            .map_err(|error| unconvertible(&error))?,
    );
    page.is_shell = page.notes.is_empty() && is_shell(&converter, &tree, &page.markdown);
    Ok(page)
}

fn converter() -> HtmlToMarkdown {
    HtmlToMarkdown::builder()
        .options(Options {
            bullet_list_marker: BulletListMarker::Dash,
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            bare_pre_as_code_block: true,
            pad_table_cells: false,
            // htmd recurses. Misnested tags can make a tree deeper than the parser's stack was.
            nesting_depth_limit: NestingDepthLimit::Error(limits::MAX_OPEN_ELEMENTS + 64),
            ..Options::default()
        })
        .skip_tags(SKIPPED.to_vec())
        // One embedded image would fill the token budget.
        .add_handler(vec!["img"], |handlers: &dyn Handlers, image: &Element| {
            let is_embedded = image
                .node
                .attr("src")
                .is_some_and(|source| source.starts_with("data:"));
            if is_embedded {
                None
            } else {
                handlers.fallback(image)
            }
        })
        // Each level would wrap the text in more backticks than the last.
        .add_handler(vec!["code"], |handlers: &dyn Handlers, code: &Element| {
            let mut ancestors = std::iter::successors(code.node.parent(), Node::parent);
            if ancestors.any(|node| node.tag_name() == Some("code")) {
                Some(handlers.walk_children(code.node, code.context))
            } else {
                handlers.fallback(code)
            }
        })
        .build()
}

fn is_shell(converter: &HtmlToMarkdown, tree: &Tree, markdown: &str) -> bool {
    let find = |tag| tree.root().find(|node| node.tag_name() == Some(tag));
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    // The head's title is in the Markdown, and a shell has one too.
    let title = find("head")
        .and_then(|head| converter.convert(&head).ok())
        .unwrap_or_default();
    letters(markdown) < letters(&title) + SHELL_LETTERS && find("script").is_some()
}

fn without_blank_runs(markdown: &str) -> String {
    let mut lines: Vec<&str> = markdown.trim().lines().map(str::trim_end).collect();
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    lines.join("\n")
}

fn unconvertible(error: &dyn std::error::Error) -> Failure {
    Failure::new(
        Code::Parse,
        format!("The page's HTML could not be converted: {error}."),
    )
}
