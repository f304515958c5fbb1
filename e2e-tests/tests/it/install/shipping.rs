//! The bundle, and the registry's entry.

use std::{fs, io::Read};

use serde_json::{Value, json};

use super::home::Home;

/// Each file's name, mode and contents.
fn unzip(bytes: &[u8]) -> Vec<(String, u32, Vec<u8>)> {
    let archive = rawzip::ZipArchive::from_slice(bytes).unwrap();
    let (mut entries, mut files) = (archive.entries(), Vec::new());
    while let Some(entry) = entries.next_entry().unwrap() {
        let data = archive.get_entry(entry.wayfinder()).unwrap();
        let mut reader = data.verifying_reader(flate2::bufread::DeflateDecoder::new(data.data()));
        let mut contents = Vec::new();
        reader.read_to_end(&mut contents).unwrap();
        let name = String::from_utf8(entry.file_path().as_bytes().to_vec()).unwrap();
        files.push((name, entry.mode().permissions() & 0o777, contents));
    }
    files
}

fn home_with_binaries() -> Home {
    let home = Home::new();
    home.write("project/elf", b"\x7fELF linux");
    home.write("project/macho", b"\xcf\xfa\xed\xfe macos");
    home.write("project/pe", b"MZ windows");
    home
}

#[test]
fn a_bundle_holds_a_binary_for_each_system_and_a_form_without_values() {
    let mut home = home_with_binaries();
    home.env = vec![
        ("VAULT_TOKEN", "hunter2".into()),
        ("MCP_DOMAINS", "vault,lab".into()),
    ];
    home.run("bundle a.mcpb --binary pe --binary elf --binary macho");
    let files = unzip(&fs::read(home.path("project/a.mcpb")).unwrap());
    let [(name, _, manifest), binaries @ ..] = &files[..] else {
        panic!("the bundle is empty")
    };
    assert_eq!(name, "manifest.json");
    assert!(!String::from_utf8_lossy(manifest).contains("hunter2"));

    let manifest: Value = serde_json::from_slice(manifest).unwrap();
    let config = &manifest["server"]["mcp_config"];
    for (platform, ending) in [
        ("linux", "linux"),
        ("darwin", "macos"),
        ("win32", "windows"),
    ] {
        let command = config["platform_overrides"][platform]["command"].as_str();
        let command = command.or(config["command"].as_str()).unwrap();
        let is_it = |file: &&(String, _, _)| command == format!("${{__dirname}}/{}", file.0);
        let (_, mode, contents) = binaries.iter().find(is_it).unwrap();
        assert!(*mode == 0o755 && contents.ends_with(ending.as_bytes()));
        assert_eq!(command.ends_with(".exe"), platform == "win32");
    }
    assert_eq!(config["args"], json!(["stdio", "--domains", "vault,lab"]));
    assert_eq!(config["env"]["VAULT_DOORS"], "${user_config.vault_doors}");
    let form = &manifest["user_config"];
    for (key, required, sensitive) in [
        ("vault_token", true, true),
        ("vault_name", true, false),
        ("lab_key", false, true),
    ] {
        assert!(form[key]["required"] == required && form[key]["sensitive"] == sensitive);
    }
    assert_eq!(
        form["vault_doors"],
        json!({
            "type": "number", "title": "VAULT_DOORS", "description": "How many doors it has.",
            "required": false, "sensitive": false, "min": 1, "max": 9,
        })
    );
}

#[test]
fn a_form_that_keeps_its_defaults_leaves_a_domain_unconfigured() {
    let home = home_with_binaries();
    home.run("bundle a.mcpb --binary elf --domains pantry");
    let files = unzip(&fs::read(home.path("project/a.mcpb")).unwrap());
    let form = &serde_json::from_slice::<Value>(&files[0].2).unwrap()["user_config"];
    assert!(
        form["pantry_cooled"]["type"] == "boolean" && form["pantry_cooled"]["default"] == false
    );
    assert_eq!(form["pantry_order"]["default"], "name");
    assert_eq!(
        form["pantry_order"]["description"],
        "How to sort it. One of: name, age."
    );

    let install = "install cursor --env PANTRY_COOLED=false --env PANTRY_ORDER";
    assert!(
        home.run(&format!("{install}=name"))
            .contains("the domain pantry")
    );
    home.refuses(
        &format!("{install}=age"),
        "cannot start",
        ".cursor/mcp.json",
    );
}

#[test]
fn a_bundle_of_the_wrong_files_is_refused() {
    let home = home_with_binaries();
    home.write("project/a.mcpb", "the last one");
    for (words, why) in [
        (
            "a.mcpb --binary elf --binary elf",
            "second binary for linux",
        ),
        ("a.mcpb --binary a.mcpb", "not a program"),
        ("a.mcpb --binary gone", "Cannot read gone"),
        ("elf", "ends in .mcpb"),
    ] {
        home.refuses(&format!("bundle {words}"), why, "project/a.mcpb");
    }
}

#[test]
fn the_registrys_entry_lists_what_was_asked_for() {
    let home = Home::new();
    home.write("project/a.mcpb", "abc");
    let entry = |words: &str| -> Value {
        let repository = "--repository https://github.com/ada/shop.git";
        serde_json::from_str(&home.run(&format!("server-json {repository} {words}"))).unwrap()
    };
    let usual = entry("--domains vault");
    assert_eq!(usual["name"], "io.github.ada/toolrack-e2e-tests");
    assert_eq!(usual["description"], env!("CARGO_PKG_DESCRIPTION"));
    assert_eq!(usual["packages"][0]["registryType"], "cargo");
    assert_eq!(
        usual["packages"][0]["environmentVariables"][0],
        json!({
            "name": "VAULT_TOKEN", "description": "The vault's token.",
            "format": "string", "isRequired": true, "isSecret": true,
        })
    );

    let other = entry("--bundle a.mcpb --url https://a.test/mcp");
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(
        other["packages"],
        json!([{
            "registryType": "mcpb",
            "identifier": format!("https://github.com/ada/shop/releases/download/v{version}/a.mcpb"),
            "fileSha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            "transport": { "type": "stdio" },
        }])
    );
    assert_eq!(other["remotes"][0]["url"], "https://a.test/mcp");

    for (words, why) in [
        ("--demo", "Pass --name"),
        ("--name shop", "a name such as"),
        ("--name a/b --bundle a.mcpb", "a repository on GitHub"),
        (
            &format!("--name a/b --description {}", "é".repeat(101)),
            "100 characters",
        ),
    ] {
        home.refuses(&format!("server-json {words}"), why, "project/a.mcpb");
    }
}

#[test]
fn under_a_subcommand_every_entry_keeps_it() {
    let home = home_with_binaries();
    let wanted = json!(["mcp", "stdio", "--domains", "lab"]);
    let report = home.run("mcp install cursor --domains lab --name shop");
    assert!(report.contains("the server lists"), "{report}");
    assert_eq!(
        home.json(".cursor/mcp.json")["mcpServers"]["shop"]["args"],
        wanted
    );
    assert!(
        home.run("mcp uninstall cursor --name shop")
            .starts_with("Removed")
    );

    home.run("mcp bundle a.mcpb --binary elf --domains lab");
    let files = unzip(&fs::read(home.path("project/a.mcpb")).unwrap());
    let manifest: Value = serde_json::from_slice(&files[0].2).unwrap();
    assert_eq!(manifest["server"]["mcp_config"]["args"], wanted);

    let entry = home.run("mcp server-json --name com.example/shop --domains lab");
    let entry: Value = serde_json::from_str(&entry).unwrap();
    assert_eq!(entry["packages"][0]["packageArguments"][0]["value"], "mcp");
}
