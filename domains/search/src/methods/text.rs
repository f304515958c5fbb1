//! Bytes into text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// Decodes as a browser does: by the byte order mark, else as `declared`, else by Firefox's
/// detector. `None` means that the bytes are not text.
pub fn decode(bytes: &[u8], declared: Option<&'static Encoding>) -> Option<String> {
    let (text, ..) = declared.unwrap_or_else(|| detect(bytes)).decode(bytes);
    let is_binary = text.starts_with("%PDF-") || text.bytes().take(1_024).any(|byte| byte == 0);
    (!is_binary).then(|| text.into_owned())
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    // The detector rules UTF-8 out at the first stray byte, which would garble all the rest.
    let (mut whole, mut stray) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        whole += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        stray += chunk.invalid().len();
    }
    if whole >= stray {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // Not `last`: a download may have been cut in the middle of a character.
    detector.feed(bytes, false);
    detector.guess(None, Utf8Detection::Allow)
}
