//! A report as HTML: its keys are headings, its figures are tables, and its `_md` fields are
//! Markdown. Stored text stays text: it brings no markup, link or image of its own.

use std::fmt;

use pulldown_cmark::{Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};
use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::archive::Report;

/// What lies deeper is shown as JSON.
const DEEPEST: usize = 8;
/// Rows with more keys than this among them are shown one by one.
const MOST_COLUMNS: usize = 30;

pub fn report(report: &Report) -> String {
    let mut page = Page(Vec::new());
    page.heading(1, format!("{}: {}", report.company, report.id));
    page.value("", &report.json, 2);
    let mut out = String::new();
    html::push_html(&mut out, page.0.into_iter());
    out
}

struct Page(Vec<Event<'static>>);

impl Page {
    /// `level` is that of the headings inside it.
    fn value(&mut self, key: &str, json: &str, level: usize) {
        if level <= DEEPEST {
            if let Some(members) = members_of(json) {
                return self.object(&members, level);
            } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
                return self.array(key, &items, level);
            }
        }
        match key.ends_with("_md") {
            true => self.markdown(&text_of(json), level),
            false => self.text(Tag::Paragraph, text_of(json)),
        }
    }

    fn object(&mut self, members: &[Member<'_>], level: usize) {
        for run in members.chunk_by(|a, b| fits_a_cell(a) && fits_a_cell(b)) {
            match run {
                [member @ (key, json)] if !fits_a_cell(member) => {
                    self.heading(level, label_of(key));
                    self.value(key, json, level + 1);
                }
                figures => {
                    let rows =
                        (figures.iter()).map(|(key, json)| vec![label_of(key), text_of(json)]);
                    self.table(vec![String::new(); 2], rows);
                }
            }
        }
    }

    fn array(&mut self, key: &str, items: &[&RawValue], level: usize) {
        if let Some((columns, rows)) = as_table(items) {
            let cells = |row: &Vec<Member<'_>>| {
                let cell = |column| row.iter().find(|(key, _)| key == column);
                let cells = columns.iter().map(cell);
                (cells.map(|cell| cell.map(|(_, json)| text_of(json)).unwrap_or_default()))
                    .collect()
            };
            let head = columns.iter().map(|key| label_of(key)).collect();
            return self.table(head, rows.iter().map(cells));
        }
        self.within(Tag::List(None), |page| {
            for item in items {
                page.within(Tag::Item, |page| page.value(key, item.get(), level + 1));
            }
        });
    }

    fn markdown(&mut self, text: &str, level: usize) {
        let lower = |own: HeadingLevel| heading_level(own as usize + level - 1);
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
        let mut addresses = Vec::new();
        let events = Parser::new_ext(text, options).map(|event| match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                addresses.push(dest_url);
                Event::Text("".into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let address = addresses.pop().map(|address| format!(" ({address})"));
                Event::Text(address.unwrap_or_default().into())
            }
            Event::Start(Tag::Heading { level, .. }) => Event::Start(heading(lower(level))),
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
            event => event,
        });
        self.0.extend(events.map(Event::into_static));
    }

    fn table(&mut self, head: Vec<String>, rows: impl Iterator<Item = Vec<String>>) {
        let row = |page: &mut Self, tag, cells: Vec<String>| {
            page.within(tag, |page| {
                for cell in cells {
                    page.text(Tag::TableCell, cell);
                }
            });
        };
        self.within(Tag::Table(vec![Alignment::None; head.len()]), |page| {
            row(page, Tag::TableHead, head);
            rows.for_each(|cells| row(page, Tag::TableRow, cells));
        });
    }

    fn heading(&mut self, level: usize, text: String) {
        self.text(heading(heading_level(level)), text);
    }

    fn text(&mut self, tag: Tag<'static>, text: String) {
        self.within(tag, |page| page.0.push(Event::Text(text.into())));
    }

    fn within(&mut self, tag: Tag<'static>, fill: impl FnOnce(&mut Self)) {
        let end = tag.to_end();
        self.0.push(Event::Start(tag));
        fill(self);
        self.0.push(Event::End(end));
    }
}

fn heading_level(level: usize) -> HeadingLevel {
    level.try_into().unwrap_or(HeadingLevel::H6)
}

fn heading(level: HeadingLevel) -> Tag<'static> {
    Tag::Heading {
        level,
        id: None,
        classes: Vec::new(),
        attrs: Vec::new(),
    }
}

/// The columns and rows of a list of flat objects.
fn as_table<'a>(items: &[&'a RawValue]) -> Option<(Vec<String>, Vec<Vec<Member<'a>>>)> {
    let rows = items.iter().map(|item| members_of(item.get()));
    let rows: Vec<_> = rows.collect::<Option<_>>()?;
    let mut columns = Vec::new();
    for member @ (key, _) in rows.iter().flatten() {
        if !columns.contains(key) {
            columns.push(key.clone());
        }
        if !fits_a_cell(member) || columns.len() > MOST_COLUMNS {
            return None;
        }
    }
    Some((columns, rows))
}

fn fits_a_cell((key, json): &Member<'_>) -> bool {
    !key.ends_with("_md") && !json.starts_with(['{', '['])
}

/// `net_profit` as "Net profit".
fn label_of(key: &str) -> String {
    let words = key.strip_suffix("_md").unwrap_or(key).replace('_', " ");
    let mut letters = words.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// A string's text, and anything else as it is written, so that a number keeps every digit.
fn text_of(json: &str) -> String {
    match json {
        "null" => "–".to_owned(),
        _ => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
    }
}

/// A key, and its value as JSON.
type Member<'a> = (String, &'a str);

/// An object's members, in their stored order.
fn members_of(json: &str) -> Option<Vec<Member<'_>>> {
    struct InOrder;

    impl<'de> Visitor<'de> for InOrder {
        type Value = Vec<Member<'de>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::new();
            while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
                members.push((key, value.get()));
            }
            Ok(members)
        }
    }

    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_map(InOrder).ok()
}
