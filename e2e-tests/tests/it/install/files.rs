//! A person's file stays theirs, byte for byte outside our entry.

use std::fs;

use super::home::{FIXTURE, Home};

const JSON: &str = ".cursor/mcp.json";
const TOML: &str = ".codex/config.toml";
const HOSTED: &str = "--name a --url http://a.test/mcp";

/// As it is, with CRLF, and with a byte order mark too.
fn as_saved(text: &str) -> [String; 3] {
    let crlf = text.replace('\n', "\r\n");
    [text.to_owned(), format!("\u{feff}{crlf}"), crlf]
}

/// In `marked`, « and » enclose all that `install` may add and `uninstall` must take away.
#[track_caller]
fn comes_and_goes(client: &str, file: &str, marked: &str) {
    for marked in as_saved(marked) {
        let before: String = marked.split(['«', '»']).step_by(2).collect();
        let home = Home::new();
        home.write(file, &before);
        home.run(&format!("install {client} {HOSTED}"));
        assert_eq!(home.read(file), marked.replace(['«', '»'], ""));

        let modified = || fs::metadata(home.path(file)).unwrap().modified().unwrap();
        let first = modified();
        assert!(
            home.run(&format!("install {client} {HOSTED}"))
                .contains("already")
        );
        assert_eq!(modified(), first);
        home.run(&format!("uninstall {client} {HOSTED}"));
        assert_eq!(home.read(file), before);
    }
}

#[test]
fn json_keeps_its_comments_blank_lines_numbers_and_order() {
    let marked = r#"// Mine.
{

    "z": [1.50, 1e3, 12345678901234567890123, "\u00e9é\/"],
    "mcpServers": {

        /* The first.

        */
        "other": { "command": "x" }«,» // Keep.«
        "a": {
            "url": "http://a.test/mcp"
        }»

        // "old": {}

    },
    "b": null
}"#;
    comes_and_goes("cursor", JSON, marked);
    let tabs = "{\n\t\"mcpServers\": {\n\t\t\"b\": {},«\n\t\t\"a\": {\n\t\t\t\"url\": \"http://a.test/mcp\",\n\t\t},»\n\t},\n}\n";
    comes_and_goes("cursor", JSON, tabs);
}

/// JavaScript writes one where it has cut a text in the middle of an emoji.
#[test]
fn half_a_surrogate_pair_elsewhere_in_the_file_is_no_obstacle() {
    let marked = "{\n  \"history\": \"cut \\ud83d\",\n  \"mcpServers\": {\n    \"b\": {}«,\n    \"a\": {\n      \"url\": \"http://a.test/mcp\"\n    }»\n  }\n}\n";
    comes_and_goes("cursor", JSON, marked);
}

#[test]
fn toml_keeps_its_comments_and_order() {
    let ours = "«\n[mcp_servers.a]\nurl = \"http://a.test/mcp\"\n»";
    for theirs in [
        "# Mine.\nx.a = 1\ny = 0x10 # Hex.\nx.b = '''\n\nz'''\n\n[mcp_servers.b]\ncommand='x'\n\n[ui]\n# theme = 1\n\n",
        "mcp_servers.b.command = 'x'\n",
        "# model = 'x'\n",
    ] {
        comes_and_goes("codex", TOML, &format!("{theirs}{ours}"));
    }
}

#[test]
fn a_toml_entry_in_any_spelling_is_updated_and_removed_in_place() {
    let top = "x.a = 1\ny = 2\nx.b = 3\n";
    for (marked, removed) in [
        (
            "# Above.\n[mcp_servers.a]\ncommand = @ # Why.\nargs = [\n  'stdio',\n]\n# Next.\n[ui]\n\n[mcp_servers.a.env]\nK = 'v'\n# End.",
            "# Above.\n# Next.\n[ui]\n# End.",
        ),
        (
            "[mcp_servers]\n# Above.\na = { command = @, args = ['stdio'] }\nb = {}\n",
            "[mcp_servers]\n# Above.\nb = {}\n",
        ),
        (
            "mcp_servers.a.command = @\nmcp_servers.a.args = ['stdio']\nz = 1\n",
            "z = 1\n",
        ),
        (
            "mcp_servers = { a = { command = @, args = ['stdio'] }, b = {} }\n",
            "mcp_servers = { b = {} }\n",
        ),
    ] {
        let [marked, removed] = [marked, removed].map(|text| as_saved(&format!("{top}{text}")));
        for (marked, removed) in marked.iter().zip(removed) {
            let home = Home::new();
            home.write(TOML, marked.replace('@', "'/gone/fixture'"));
            home.run("install codex --name a --no-check");
            let quote = if cfg!(windows) { '\'' } else { '"' };
            assert_eq!(
                home.read(TOML),
                marked.replace('@', &format!("{quote}{FIXTURE}{quote}"))
            );
            home.run("uninstall codex --name a");
            assert_eq!(home.read(TOML), removed);
        }
    }
}

#[test]
fn a_file_with_nothing_in_it_is_filled() {
    for empty in ["", "\n", "\u{feff}", "{}", "// Mine.\n"] {
        let home = Home::new();
        home.write(JSON, empty);
        home.run(&format!("install cursor {HOSTED}"));
        let text = home.read(JSON);
        assert!(text.starts_with(empty.trim_matches(['\n', '}'])), "{text}");
        assert!(
            home.run(&format!("uninstall cursor {HOSTED}"))
                .contains("Removed")
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_is_left_alone() {
    let deep = "[".repeat(100_000);
    for (client, file, bytes, why) in [
        (
            "cursor",
            JSON,
            &b"{\n\"a\": 1\n\"k\": \"hunter2\"}"[..],
            "line 2",
        ),
        ("cursor", JSON, b"{\n\n'k': 'hunter2'}", "line 3"),
        ("cursor", JSON, b"{\n\"k\": hunter2}", "line 2"),
        (
            "cursor",
            JSON,
            b"{\n\"k\": \"caf\xe9\"}",
            "line 2 is not UTF-8",
        ),
        ("cursor", JSON, b"\xff\xfe{\0}\0", "save the file as UTF-8"),
        ("cursor", JSON, deep.as_bytes(), "line 1"),
        ("cursor", JSON, b"[]", "does not hold a JSON object"),
        ("cursor", JSON, b"{\"mcpServers\": []}", "not an object"),
        (
            "cursor",
            JSON,
            b"{\"mcpServers\": {}, \"mcpServers\": {}}",
            "twice",
        ),
        ("codex", TOML, b"a = 1\r\nk = hunter2\r\n", "line 2"),
        ("codex", TOML, b"[[mcp_servers]]\n", "not a table"),
    ] {
        let home = Home::new();
        home.write(file, bytes);
        for command in ["install", "uninstall"] {
            let message = home.refuses(&format!("{command} {client} {HOSTED}"), why, file);
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}

#[cfg(unix)]
#[test]
fn links_and_permissions_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let home = Home::new();
    let (link, real) = (home.path(JSON), home.path("dotfiles/mcp.json"));
    let mode = || fs::metadata(&real).unwrap().permissions().mode() & 0o777;
    let chmod = |mode| fs::set_permissions(&real, PermissionsExt::from_mode(mode)).unwrap();
    fs::create_dir(home.path(".cursor")).unwrap();
    symlink("../dotfiles/mcp.json", &link).unwrap();
    home.run(&format!("install cursor {HOSTED}"));
    assert_eq!(mode(), 0o600, "a user's new file is private");

    chmod(0o444);
    home.refuses(&format!("uninstall cursor {HOSTED}"), "read-only", JSON);
    chmod(0o664);
    home.run(&format!("uninstall cursor {HOSTED}"));
    assert!(link.is_symlink() && !home.read("dotfiles/mcp.json").contains("a.test"));
    assert_eq!(mode(), 0o664);
    assert_eq!(home.path("dotfiles").read_dir().unwrap().count(), 1);
}
