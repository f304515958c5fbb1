use std::io::{BufRead, Read};

use crate::protocol::{Limits, RpcError};

pub(super) enum Line {
    Read,
    TooLong(RpcError),
    End,
}

/// Reads the next line that is not blank. One that is over the limit is skipped, never held.
pub(super) fn read(input: &mut impl BufRead, line: &mut Vec<u8>, limits: &Limits) -> Line {
    let with_line_ending = (limits.body_bytes as u64).saturating_add(2);
    loop {
        line.clear();
        if input
            .take(with_line_ending)
            .read_until(b'\n', line)
            .unwrap_or(0)
            == 0
        {
            return Line::End;
        }
        let content = line
            .strip_suffix(b"\r\n")
            .or(line.strip_suffix(b"\n"))
            .unwrap_or(line);
        if let Err(error) = limits.check_length(content.len()) {
            if !line.ends_with(b"\n") {
                // If this fails, the next read ends the session.
                let _ = input.skip_until(b'\n');
            }
            return Line::TooLong(error);
        }
        if !line.trim_ascii().is_empty() {
            return Line::Read;
        }
    }
}
