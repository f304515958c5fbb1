//! Reads a `.env` file, or a file that holds one secret.

use std::{fs, path::Path};

use dotenv::{EnvLoader, EnvMap, EnvSequence};

pub fn text(path: &Path) -> Result<String, String> {
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    let text = decode(bytes).filter(|text| !text.contains('\0'));
    let text = text.ok_or("it is not UTF-8 text; save it as UTF-8")?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    // Joining two files with `cat` leaves the byte order mark of the second in the text. It is in
    // the middle of a line if the first file does not end with a line break.
    Ok(text.replace("\n\u{feff}", "\n").replace('\u{feff}', "\n"))
}

/// UTF-8, or UTF-16 with a byte order mark, which Windows PowerShell writes.
fn decode(bytes: Vec<u8>) -> Option<String> {
    let to_unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(to_unit))).ok()
}

/// Each assignment's line, name and value, in order.
pub(super) fn assignments(path: &Path) -> Result<Vec<(usize, String, String)>, String> {
    let shown = path.display();
    let text = text(path).map_err(|why| format!("cannot read {shown}: {why}"))?;
    parse(&text).map_err(|error| match error {
        // The parser's own message quotes the line, which may hold a secret.
        dotenv::Error::Parse(error, _) => {
            format!("{shown}, line {}: {}", error.line(), error.kind())
        }
        other => format!("cannot read {shown}: {other}"),
    })?;

    // The parser keeps only a name's last value, so it is given one assignment at a time.
    let mut assignments = Vec::new();
    let mut pending = String::new();
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        pending.extend([line, "\n"]);
        if let Ok(parsed) = parse(&pending) {
            let parsed = parsed.iter();
            assignments.extend(parsed.map(|(name, value)| (number, name.clone(), value.clone())));
            pending.clear();
        }
    }
    Ok(assignments)
}

fn parse(text: &str) -> Result<EnvMap, dotenv::Error> {
    let loader = EnvLoader::with_reader(text.as_bytes());
    loader.sequence(EnvSequence::InputOnly).load()
}
