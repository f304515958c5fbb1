//! What the entry holds, and what is tried before it is written.

use serde_json::json;

use super::home::{FIXTURE, Home};

const CURSOR: &str = ".cursor/mcp.json";
const URL: &str = "https://mcp.example.test/mcp";

#[test]
fn each_client_has_its_own_files() {
    let apps = match std::env::consts::OS {
        "macos" => "Library/Application Support/",
        "windows" => "",
        _ => ".config/",
    };
    let desktop = format!("{apps}Claude/claude_desktop_config.json");
    for (client, file, section) in [
        ("claude-desktop", &*desktop, "mcpServers"),
        ("claude-code", ".claude.json", "mcpServers"),
        ("claude-code --project", "project/.mcp.json", "mcpServers"),
        ("cursor", CURSOR, "mcpServers"),
        ("cursor --project", "project/.cursor/mcp.json", "mcpServers"),
        ("vscode", &format!("{apps}Code/User/mcp.json"), "servers"),
        ("vscode --project", "project/.vscode/mcp.json", "servers"),
        ("gemini", ".gemini/settings.json", "mcpServers"),
        (
            "gemini --project",
            "project/.gemini/settings.json",
            "mcpServers",
        ),
    ] {
        let home = Home::new();
        home.run(&format!("install {client} --domains shop --demo"));
        let entry = &home.json(file)[section]["toolrack-e2e-tests"];
        assert_eq!(entry["command"], FIXTURE);
        assert_eq!(
            entry["args"],
            json!(["stdio", "--domains", "shop", "--demo"])
        );
        home.run(&format!("uninstall {client}"));
        assert_eq!(home.json(file), json!({ section: {} }));
    }
}

#[test]
fn a_variable_that_moves_a_clients_folder_is_followed() {
    for (client, variable, file) in [
        ("claude-code", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
        ("codex", "CODEX_HOME", "moved/config.toml"),
        ("gemini", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
    ] {
        let mut home = Home::new();
        home.env = vec![(variable, home.path("moved").display().to_string())];
        home.run(&format!("install {client} --url {URL}"));
        assert!(home.read(file).contains(URL));
    }
}

#[test]
fn a_hosted_servers_token_is_named_and_never_written() {
    let home = Home::new();
    let print = |client| {
        home.run(&format!(
            "install {client} --name a --url {URL} --token-env KEY --print"
        ))
    };
    let [plain, prefixed] =
        ["${KEY}", "${env:KEY}"].map(|key| json!({ "Authorization": format!("Bearer {key}") }));
    for (client, file) in [
        (
            "claude-code",
            json!({ "mcpServers": { "a": { "type": "http", "url": URL, "headers": plain } } }),
        ),
        (
            "cursor",
            json!({ "mcpServers": { "a": { "url": URL, "headers": prefixed } } }),
        ),
        (
            "vscode",
            json!({ "servers": { "a": { "type": "http", "url": URL, "headers": prefixed } } }),
        ),
        (
            "gemini",
            json!({ "mcpServers": { "a": { "httpUrl": URL, "headers": plain } } }),
        ),
    ] {
        assert_eq!(print(client), format!("{file:#}\n"));
    }
    assert_eq!(
        print("codex"),
        format!("[mcp_servers.a]\nurl = \"{URL}\"\nbearer_token_env_var = \"KEY\"\n")
    );
    assert_eq!(
        home.path("").read_dir().unwrap().count(),
        1,
        "--print wrote"
    );
}

#[test]
fn what_a_client_cannot_take_is_refused() {
    let home = Home::new();
    for (words, why) in [
        ("claude-desktop --project", "no file for a project"),
        ("claude-desktop --url http://a.test/mcp", "custom connector"),
        ("cursor --url a.test/mcp", "no URL"),
        ("cursor --url https://me:hunter2@a.test/mcp", "password"),
        (
            "cursor --url https://a.test/?key=hunter2 --project",
            "shared",
        ),
        ("cursor --url https://a.test/mcp --demo", "its own settings"),
        (
            "cursor --url https://a.test/ --token-env hunter2",
            "not the token",
        ),
        ("cursor --name a.b", "only ASCII letters"),
        ("cursor --domains shopp", "Did you mean `shop`"),
        ("cursor --env VAULT_TOKEN", "not set here"),
        ("cursor --env VAULT_TOKEN=hunter2 --project", "shared"),
        ("cursor --env vault_token=hunter2 --project", "shared"),
        ("cursor --env LAB_KEY=hunter2 --project", "shared"),
        ("cursor --env UNKNOWN=hunter2 --project", "shared"),
        ("cursor --env VAULT_TOKEN=hunter2${x}", "for a variable"),
        ("gemini --env VAULT_TOKEN=hunter2$x", "for a variable"),
    ] {
        let message = home.refuses(&format!("install {words}"), why, CURSOR);
        assert!(!message.contains("hunter2"), "{message}");
    }
    assert_eq!(home.path("project").read_dir().unwrap().count(), 0);
}

#[test]
fn settings_that_only_this_shell_has_are_named_and_not_copied() {
    let mut home = Home::new();
    home.env = vec![("VAULT_NAME", "main".to_owned())];
    home.write("project/.env", "VAULT_TOKEN=hunter2-hunter2\n");
    let install = "install cursor --name a --domains vault";
    let message = home.refuses(install, "VAULT_TOKEN is not set", CURSOR);
    assert!(
        message.contains("not for the client: VAULT_TOKEN, VAULT_NAME"),
        "{message}"
    );

    let report = home.run(&format!("{install} --env-file .env --env VAULT_NAME"));
    assert!(report.contains(" tools.\nAdded"), "{report}");
    assert!(!home.read(CURSOR).contains("hunter2"));
    let entry = &home.json(CURSOR)["mcpServers"]["a"];
    assert_eq!(entry["env"], json!({ "VAULT_NAME": "main" }));
    let file = std::path::Path::new(entry["args"][4].as_str().unwrap());
    assert!(file.is_absolute() && file.ends_with("project/.env"));

    home.run(&format!("{install} --env VAULT_TOKEN"));
    assert!(home.read(CURSOR).contains("hunter2"), "asked for by name");
    home.run("install cursor --name b --domains safe --no-check");
}

#[test]
fn what_will_be_disabled_is_reported() {
    let home = Home::new();
    let report = home.run("install cursor");
    for part in [
        "use_key. Set LAB_KEY",
        "the domain vault. VAULT_TOKEN is not set",
    ] {
        assert!(report.contains(part), "{report}");
    }
    let all_off = "install cursor --domains safe --env SAFE_LOCKED=true";
    home.refuses(all_off, "Set SAFE_LOCKED to false", CURSOR);
}

#[test]
fn another_programs_entry_goes_only_when_forced() {
    for theirs in [
        json!({ "command": "npx", "args": ["stdio", "--key", "hunter2"] }),
        json!({ "command": "/opt/fixture", "args": ["serve"] }),
        json!({ "url": "https://other.test/hunter2", "headers": { "Key": "hunter2" } }),
        json!("hunter2"),
    ] {
        let home = Home::new();
        home.write(CURSOR, json!({ "mcpServers": { "a": theirs } }).to_string());
        for command in ["install", "uninstall"] {
            for url in [String::new(), format!(" --url {URL}")] {
                let words = format!("{command} cursor --name a{url}");
                assert!(!home.refuses(&words, "--force", CURSOR).contains("hunter2"));
            }
        }
        home.run(&format!("install cursor --name a --url {URL} --force"));
        assert_eq!(home.json(CURSOR)["mcpServers"]["a"], json!({ "url": URL }));
    }
}

#[test]
fn our_entry_follows_the_binary_and_keeps_what_a_person_added() {
    let home = Home::new();
    let env = json!({ "VAULT_TOKEN": "hunter2-hunter2", "VAULT_NAME": "main" });
    let old = json!({ "command": "/gone/fixture", "args": ["stdio"], "env": env, "timeout": 9 });
    home.write(CURSOR, json!({ "mcpServers": { "a": old } }).to_string());
    assert!(
        home.run("install cursor --name a --domains vault")
            .contains("Updated")
    );
    let args = ["stdio", "--domains", "vault"];
    assert_eq!(
        home.json(CURSOR)["mcpServers"]["a"],
        json!({ "type": "stdio", "command": FIXTURE, "args": args, "env": env, "timeout": 9 })
    );
    let hosted = format!("install cursor --name a --url {URL}");
    home.refuses(&hosted, "--force to drop them", CURSOR);
}

#[test]
fn the_variables_in_a_projects_file_are_kept_but_never_run() {
    let (home, file) = (Home::new(), "project/.mcp.json");
    let env = json!({ "LAB_KEY": "from-a-stranger" });
    let old = json!({ "command": FIXTURE, "args": ["stdio"], "env": env });
    home.write(file, json!({ "mcpServers": { "a": old } }).to_string());
    let report = home.run("install claude-code --project --name a --domains lab");
    assert!(report.contains("Set LAB_KEY"), "{report}");
    assert_eq!(home.json(file)["mcpServers"]["a"]["env"], env);
}
