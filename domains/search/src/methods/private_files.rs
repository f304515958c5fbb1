//! Files that are never attached, because their kind holds credentials.

use std::path::{Component, Path};

const SECRET_EXTENSIONS: [&str; 8] = ["env", "jks", "key", "keystore", "p8", "p12", "pfx", "ppk"];
const SSH_KEYS: [&str; 4] = ["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// PEM and OpenSSH (also inside JSON), PGP, SSH2, PuTTY and age.
const KEY_MARKS: [&str; 5] = [
    "private key-----",
    "private key block-----",
    "private key ----",
    "putty-user-key-file-",
    "age-secret-key-1",
];

/// What a path below the root is, if its names rule it out.
pub fn by_name(path: &Path) -> Option<&'static str> {
    let is_hidden =
        |part| matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b"."));
    if path.components().any(is_hidden) {
        return Some("is hidden, or in a hidden folder");
    }
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let is_secret = match name.rsplit_once('.') {
        Some((_, extension)) => SECRET_EXTENSIONS.contains(&extension),
        None => SSH_KEYS.iter().any(|key| name.starts_with(key)),
    };
    is_secret.then_some("is named like a private key or a settings file")
}

pub fn holds_private_key(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    KEY_MARKS.iter().any(|mark| text.contains(mark))
}
