use std::io::{self, BufRead, BufReader, Read};

use serde_json::value::RawValue;
use toolrack_core::{
    extension::RpcError,
    internal::{Limiter, read_id},
};

pub(super) enum Line {
    Read,
    /// With the message's id, without which its client would wait for ever.
    TooLong(Option<Box<RawValue>>, RpcError),
    End,
}

/// Reads the next line that is not blank. One that is over the limit is skipped, never held.
pub(super) fn read(input: &mut impl BufRead, line: &mut Vec<u8>, limits: &Limiter) -> Line {
    let with_line_ending = (limits.body_bytes as u64).saturating_add(2);
    loop {
        line.clear();
        let read = input.take(with_line_ending).read_until(b'\n', line);
        if read.unwrap_or(0) == 0 {
            return Line::End;
        }
        let content = (line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"))).unwrap_or(line);
        if let Err(error) = limits.check_length(content.len()) {
            let has_ended = line.ends_with(b"\n");
            let mut rest = BufReader::new(RestOfLine { input, has_ended });
            let id = read_id(&mut line.as_slice().chain(&mut rest));
            // If this fails, the next read ends the session.
            let _ = io::copy(&mut rest, &mut io::sink());
            return Line::TooLong(id, error);
        }
        if !line.trim_ascii().is_empty() {
            return Line::Read;
        }
    }
}

struct RestOfLine<'a, R> {
    input: &'a mut R,
    has_ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let end = memchr::memchr(b'\n', available).map(|at| at + 1);
        let length = (&available[..end.unwrap_or(available.len())]).read(buffer)?;
        self.has_ended = end == Some(length);
        self.input.consume(length);
        Ok(length)
    }
}
