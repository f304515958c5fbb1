//! Tidies a description that the macro could not read, such as `#[doc = include_str!("x.md")]`.

/// The text without a byte order mark, carriage returns or blank space around it.
pub struct Tidied<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Tidied<N> {
    pub const fn new(text: &str) -> Self {
        let (mut bytes, mut len) = ([0; N], 0);
        let mut rest = text.as_bytes();
        loop {
            rest = match rest {
                [] => return Self { bytes, len },
                [0xEF, 0xBB, 0xBF, rest @ ..] | [b'\r', rest @ ..] => rest,
                [byte, rest @ ..] => {
                    bytes[len] = *byte;
                    len += 1;
                    rest
                }
            };
        }
    }

    pub const fn text(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text.trim_ascii(),
            Err(_) => panic!("only whole characters were removed"),
        }
    }
}
