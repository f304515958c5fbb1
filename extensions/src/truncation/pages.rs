//! Cuts a [`Page`] or a [`CursorPage`] between items, into pages of the same type.

use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};
use toolrack_core::{CursorPage, Page, Spec};

use super::part::{Handles, MAX_NOTICE_CHARS, Part, length, notice};

/// How much a page's `limit` can grow in digits.
const DIGITS: usize = 10;

/// The parts of a page, or none if it must stay whole.
pub(super) fn cut(json: &str, tool: &Spec, budget: usize, handles: Option<&Handles>) -> Vec<Part> {
    if let Ok(page) = serde_json::from_str::<Page<&RawValue>>(json) {
        if !tool.has_argument("offset") {
            let groups = split(&page.items, json, budget - MAX_NOTICE_CHARS);
            return numbered(&page, groups, handles);
        }
        // This is the page that a smaller `limit` would have given. The client gets the next from
        // the tool itself.
        let groups = split(&page.items, json, budget - DIGITS);
        let first = (groups.first()).map(|items| Part::Json(some_of(&page, 0, items)));
        return first.into_iter().collect();
    }
    // Without a store, any cursor that we could give would skip items.
    let (Ok(page), Some(handles)) = (serde_json::from_str::<CursorPage<&RawValue>>(json), handles)
    else {
        return Vec::new();
    };
    let groups = split(&page.items, json, budget - MAX_NOTICE_CHARS);
    let parts = groups.iter().enumerate().map(|(part, items)| {
        let next_cursor = if part + 1 < groups.len() {
            Some(handles.cursor(tool.name(), part + 1))
        } else {
            page.next_cursor.clone()
        };
        Part::Json(to_json(&CursorPage::new(items.to_vec(), next_cursor)))
    });
    parts.collect()
}

type Items<'a> = &'a [&'a RawValue];

/// The parts of a page whose tool has no `offset` argument, each with a handle for the next.
fn numbered(
    page: &Page<&RawValue>,
    groups: Vec<Items<'_>>,
    handles: Option<&Handles>,
) -> Vec<Part> {
    let wanted = handles.map_or(1, |_| groups.len());
    let mut sent = 0;
    let parts = groups.iter().take(wanted).enumerate().map(|(part, items)| {
        let json = some_of(page, sent, items);
        sent += items.len();
        let left = page.items.len() - sent;
        if left == 0 {
            return Part::Json(json);
        }
        let structured: Value = serde_json::from_str(&json).unwrap_or_default();
        let content =
            json!([{ "type": "text", "text": json }, notice(left, "items", part, handles)]);
        Part::Result(Map::from_iter([
            ("content".to_owned(), content),
            ("structuredContent".to_owned(), structured),
        ]))
    });
    parts.collect()
}

fn some_of(page: &Page<&RawValue>, skipped: usize, items: Items<'_>) -> String {
    to_json(&Page {
        items: items.to_vec(),
        total: page.total,
        limit: items.len() as u32,
        offset: page.offset.saturating_add(skipped as u32),
        has_more: page.has_more || skipped + items.len() < page.items.len(),
    })
}

/// Groups the items of the page `json` so that each group's page has at most `room` characters. An
/// item that is too long for that is a group of its own. One group is no cut, and gives nothing.
fn split<'a>(items: Items<'a>, json: &str, room: usize) -> Vec<Items<'a>> {
    let lengths: Vec<_> = items.iter().map(|item| length(item.get()) + 1).collect();
    let frame = length(json).saturating_sub(lengths.iter().sum());
    let mut groups = Vec::new();
    let mut start = 0;
    let mut used = frame;
    for (index, length) in lengths.into_iter().enumerate() {
        if used + length > room && index > start {
            groups.push(&items[start..index]);
            (start, used) = (index, frame);
        }
        used += length;
    }
    if start > 0 {
        groups.push(&items[start..]);
    }
    groups
}

fn to_json(page: &impl Serialize) -> String {
    serde_json::to_string(page).expect("it was read from JSON")
}
