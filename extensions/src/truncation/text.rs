//! Cuts the text of content blocks between lines.

use std::mem::take;

use serde_json::{Map, Value};

use super::part::{Handles, MAX_NOTICE_CHARS, Part, length, notice};

/// Some of the text of the block with this index.
type Piece<'a> = (usize, &'a str);

/// Where a text block and an embedded resource have their text.
const PLACES: [&str; 2] = ["/text", "/resource/text"];

/// The length of a result's text, with one character between blocks, since clients join them with a
/// line break.
pub(super) fn length_of(result: &Map<String, Value>) -> usize {
    let blocks = result.get("content").and_then(Value::as_array);
    let texts = (blocks.into_iter().flatten()).filter_map(|block| {
        PLACES
            .iter()
            .find_map(|place| block.pointer(place)?.as_str())
    });
    texts
        .map(|text| length(text) + 1)
        .sum::<usize>()
        .saturating_sub(1)
}

/// Cuts a result into parts. Blocks that are not text stay in the first. Without `handles`, that is
/// the only part. `reserved` is how much of the first part's budget is taken already.
pub(super) fn cut(
    result: &Map<String, Value>,
    budget: usize,
    reserved: usize,
    handles: Option<&Handles>,
) -> Vec<Part> {
    let mut rest_of_result = result.clone();
    let Some(Value::Array(mut blocks)) = rest_of_result.shift_remove("content") else {
        return Vec::new();
    };
    let texts: Vec<_> = (blocks.iter_mut())
        .map(|block| text_in(block).map(take))
        .collect();
    let groups = split(&texts, budget, reserved);
    let mut left: usize = texts.iter().flatten().map(|text| length(text)).sum();
    let wanted = handles.map_or(1, |_| groups.len());
    let parts = groups.iter().take(wanted).enumerate().map(|(part, group)| {
        let mut content = Vec::new();
        for &(index, piece) in group {
            let mut block = blocks[index].clone();
            *text_in(&mut block).expect("it had text") = piece.to_owned();
            content.push((index, block));
            left -= length(piece);
        }
        if part == 0 {
            let others = (0..blocks.len()).filter(|&index| texts[index].is_none());
            content.extend(others.map(|index| (index, blocks[index].take())));
            content.sort_by_key(|(index, _)| *index);
        }
        let notice = (part + 1 < groups.len()).then(|| notice(left, "characters", part, handles));
        let content = content.into_iter().map(|(_, block)| block).chain(notice);
        let mut result = take(&mut rest_of_result);
        result.insert("content".to_owned(), content.collect());
        Part::Result(result)
    });
    parts.collect()
}

fn text_in(block: &mut Value) -> Option<&mut String> {
    let holds_text = |place: &&str| block.pointer(place).is_some_and(Value::is_string);
    let place = PLACES.into_iter().find(holds_text)?;
    match block.pointer_mut(place)? {
        Value::String(text) => Some(text),
        _ => None,
    }
}

/// Divides the texts into the pieces of each part.
fn split(texts: &[Option<String>], budget: usize, reserved: usize) -> Vec<Vec<Piece<'_>>> {
    let room = budget - MAX_NOTICE_CHARS;
    let mut groups = Vec::new();
    let mut group = Vec::new();
    let mut free = room - reserved;
    for (index, text) in texts.iter().enumerate() {
        let Some(mut text) = text.as_deref() else {
            continue;
        };
        loop {
            let (piece, rest) = text.split_at(end_of_piece(text, free, room));
            if rest.is_empty() && free > 0 {
                group.push((index, piece));
                free = free.saturating_sub(length(piece) + 1);
                break;
            }
            if !piece.is_empty() {
                group.push((index, piece));
            }
            groups.push(take(&mut group));
            (text, free) = (rest, room);
        }
    }
    groups.push(group);
    groups
}

/// How many bytes of `text` go into a part that has `free` of its `room` left.
fn end_of_piece(text: &str, free: usize, room: usize) -> usize {
    let fitting = start_of(text, free);
    if fitting.len() == text.len() {
        return text.len();
    }
    let last_line = fitting.rfind('\n').map_or(0, |at| at + 1);
    let from_there = start_of(&text[last_line..], room);
    let fits_the_next_part =
        from_there.contains('\n') || last_line + from_there.len() == text.len();
    if fits_the_next_part {
        last_line
    } else {
        fitting.strip_suffix('\r').unwrap_or(fitting).len()
    }
}

/// The longest start of `text` that is no longer than `max`.
fn start_of(text: &str, max: usize) -> &str {
    let mut so_far = 0;
    let too_many = text.char_indices().find(|(_, character)| {
        so_far += character.len_utf16();
        so_far > max
    });
    too_many.map_or(text, |(at, _)| &text[..at])
}
