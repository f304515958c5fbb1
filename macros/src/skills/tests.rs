use std::fs;

use tempfile::TempDir;

use super::*;

const CLEAN: &str = "---\nname: brew-tea\ndescription: Brews thé.\n---\n\nBoil the water.\n";

/// What the macro would emit for a folder with this one file, with its own path left out.
fn embedding(path: &str, bytes: impl AsRef<[u8]>) -> SkillResult<String> {
    let root = TempDir::new().unwrap();
    let file = root.path().join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, bytes).unwrap();
    let quoted_path = format!("{:?}", file.to_str().unwrap());
    Ok(skills_in(root.path())?
        .to_string()
        .replace(&quoted_path, ""))
}

#[test]
fn a_file_as_people_save_it_is_served_as_the_clean_one() {
    let clean = embedding("brew-tea/SKILL.md", CLEAN).unwrap();
    assert!(clean.contains(&format!("{CLEAN:?}")), "{clean}");
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let padded = format!("\n \n{}", CLEAN.replace("---", "--- "));
    for bytes in [windows.into_bytes(), utf16, padded.into_bytes()] {
        assert_eq!(embedding("brew-tea/SKILL.md", bytes).unwrap(), clean);
    }
    assert_eq!(embedding("brew-tea/skill.md", CLEAN).unwrap(), clean);
}

#[test]
fn a_mistake_names_its_file_and_its_cause() {
    let long = "x".repeat(1025);
    for (text, cause) in [
        (String::new(), "must start with a header"),
        (CLEAN.replace("---\n\n", ""), "must start with a header"),
        ("---\n---\n".to_owned(), "needs a line `name"),
        (CLEAN.replace("Brews thé.", ""), "needs a line `description"),
        (
            CLEAN.replace("Brews", "Use when: brewing"),
            "line 3 is not valid YAML",
        ),
        (CLEAN.replace("Brews", &long), "more than 1024 characters"),
        (CLEAN.replace("brew-tea", "Brew_Tea"), "must be lowercase"),
        (CLEAN.replace("brew-tea", "brew--tea"), "must be lowercase"),
        (
            CLEAN.replace("brew-tea", "brew-coffee"),
            "folder, `brew-tea`",
        ),
    ] {
        let message = embedding("brew-tea/SKILL.md", text).unwrap_err();
        assert!(
            message.contains("SKILL.md: ") && message.contains(cause),
            "{message}"
        );
    }
    for (path, bytes, cause) in [
        ("brew-tea/SKILL.md", &b"th\xe9"[..], "save it as UTF-8"),
        (
            "brew-tea/README.md",
            b"",
            "brew-tea: a skill needs a SKILL.md",
        ),
        ("SKILL.md", b"", "a folder of its own"),
    ] {
        let message = embedding(path, bytes).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
