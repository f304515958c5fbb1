//! Writes a JSON string, eight bytes at a time. A result's text is most of a large reply, and
//! serde_json takes it a byte at a time.

/// The value 1 in each of the eight bytes.
const ONES: u64 = u64::MAX / 255;

pub(super) fn quote(json: &mut Vec<u8>, text: &str) {
    json.push(b'"');
    let mut rest = text.as_bytes();
    while let Some(word) = rest.first_chunk::<8>() {
        json.extend_from_slice(word);
        let escape_mask = escape_mask(u64::from_le_bytes(*word));
        if escape_mask == 0 {
            rest = &rest[8..];
            continue;
        }
        let plain = escape_mask.trailing_zeros() as usize / 8;
        json.truncate(json.len() - 8 + plain);
        push(json, word[plain]);
        rest = &rest[plain + 1..];
    }
    rest.iter().for_each(|&byte| push(json, byte));
    json.push(b'"');
}

/// Zero if none of these eight bytes needs an escape. Otherwise its lowest set bit is in the first
/// byte that does.
fn escape_mask(word: u64) -> u64 {
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    (below(word, b' ') | equal(b'"') | equal(b'\\')) & (ONES * 0x80)
}

#[inline]
fn push(json: &mut Vec<u8>, byte: u8) {
    match byte {
        b'"' | b'\\' => json.extend_from_slice(&[b'\\', byte]),
        b'\n' => json.extend_from_slice(br"\n"),
        b'\r' => json.extend_from_slice(br"\r"),
        b'\t' => json.extend_from_slice(br"\t"),
        ..b' ' => {
            let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
            json.extend_from_slice(br"\u00");
            json.extend_from_slice(&[digit(byte >> 4), digit(byte & 15)]);
        }
        _ => json.push(byte),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_text_reads_back_as_it_was() {
        let letters: Vec<_> = ('\0'..='\u{ff}').chain(['€', '\u{2028}', '🦀']).collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let mut letter = |_| *random.choice(&letters).unwrap();
            let text: String = (0..40).map(&mut letter).collect();
            let text = &text[..text.floor_char_boundary(random.usize(..60))];
            let mut json = Vec::new();
            super::quote(&mut json, text);
            assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);
        }
    }
}
