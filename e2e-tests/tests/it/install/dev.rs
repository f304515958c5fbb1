//! `install --dev`.

use serde_json::json;

use super::home::{FIXTURE, Home};

const FILE: &str = ".cursor/mcp.json";
const INSTALL: &str = "install cursor --name shop --domains lab";

#[test]
fn the_entry_starts_dev_with_what_cargo_needs_and_replaces_our_own() {
    let mut home = Home::new();
    let install_dev = format!("{INSTALL} --dev");
    home.refuses(&install_dev, "`cargo run --`", FILE);
    home.env
        .push(("CARGO_MANIFEST_PATH", "/src/shop/Cargo.toml".into()));
    home.refuses(&install_dev, "cargo-toolrack on the PATH", FILE);
    let program = format!("bin/cargo-toolrack{}", std::env::consts::EXE_SUFFIX);
    home.write(&program, "");
    let path = home.path("bin").to_str().unwrap().to_owned();
    home.env.push(("PATH", path.clone()));

    home.run(INSTALL);
    let report = home.run(&format!("mcp {install_dev} --features a,b"));
    assert!(
        report.contains("the server lists") && report.contains("Updated"),
        "{report}"
    );
    let arguments = "dev --stdio --manifest-path /src/shop/Cargo.toml --bin fixture --features a,b -- mcp --domains lab";
    assert_eq!(
        home.json(FILE)["mcpServers"]["shop"],
        json!({
            "type": "stdio",
            "command": home.path(&program),
            "args": arguments.split(' ').collect::<Vec<_>>(),
            "env": { "PATH": path },
        })
    );

    // The server is tried all the same.
    home.refuses(
        "install cursor --name shop --dev --domains vault",
        "VAULT_TOKEN",
        FILE,
    );
    home.run(INSTALL);
    assert_eq!(home.json(FILE)["mcpServers"]["shop"]["command"], FIXTURE);
    home.run(&install_dev);
    assert!(
        home.run("uninstall cursor --name shop")
            .starts_with("Removed")
    );
}
