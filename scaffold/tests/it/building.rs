use std::fs;

use crate::folder::{Folder, repository};

#[test]
fn a_scaffolded_server_builds_passes_its_tests_and_answers() {
    let shop = Folder::server();
    // The versions that this workspace was built with, which are therefore on the disk.
    shop.write(
        "Cargo.lock",
        fs::read(repository().join("Cargo.lock")).unwrap(),
    );
    shop.write(
        "Cargo.toml",
        shop.read("Cargo.toml") + "\n[lints.rust]\nwarnings = \"deny\"\nmissing_docs = \"deny\"\n",
    );

    let lint = shop.cargo("run -- lint --for claude --for chatgpt");
    assert!(lint.ends_with("No problems.\n"), "{lint}");

    shop.scaffold("domain orders");
    shop.scaffold("tool orders get_order");
    shop.scaffold_in("src/orders", "tool Orders delete_order");
    shop.scaffold("tool orders search_orders_by_the_name_of_their_customer");
    shop.scaffold("domain price-list");
    shop.scaffold("tool price_list list-prices");
    shop.scaffold("domain s3");
    shop.scaffold("domain json");
    shop.scaffold("tool json format_json");

    // A domain that was written by hand: private, renamed, and with a `tools` module.
    shop.write(
        "src/main.rs",
        shop.read("src/main.rs")
            .replace("mod s3;", "mod s3;\nmod warehouse;"),
    );
    shop.write(
        "src/warehouse.rs",
        "mod tools;\n\n#[toolrack::mcp_domain(name = \"stock\")]\nstruct Shelves;\n",
    );
    shop.write("src/warehouse/tools.rs", "//! One tool a file.\n");
    shop.scaffold("tool stock count_boxes");
    assert!(
        shop.path
            .join("src/warehouse/tools/count_boxes.rs")
            .is_file()
    );

    shop.cargo("fmt --check");
    assert!(shop.cargo("test").contains("7 passed; 0 failed"));
    assert_eq!(
        shop.cargo("run -- call get_greeting name=Ada"),
        "Hello, Ada!\n"
    );
    assert_eq!(shop.cargo("run -- call get_order text=tea"), "tea\n");
    assert_eq!(shop.cargo("run -- call list-prices text=low"), "low\n");
    // Only what the author has yet to write is flagged: four domains, and six tools with an argument.
    let lint = shop.cargo_fails("run -- lint");
    assert_eq!(lint.matches("[placeholder] domain").count(), 4, "{lint}");
    assert_eq!(lint.matches("[placeholder] tool").count(), 12, "{lint}");
    assert!(lint.contains("\n16 problems."), "{lint}");
    for domain in [
        "orders: 3 tools",
        "price-list: 1 tool",
        "s3: 0 tools",
        "stock: 1 tool",
    ] {
        assert!(lint.contains(domain), "{lint}");
    }
}

#[test]
fn a_scaffolded_worker_passes_its_tests_natively_and_has_secrets_of_its_own() {
    let folder = Folder::empty();
    folder.scaffold("new my_shop --workers");
    folder.scaffold("new other --workers --version 0.1");
    let lock = fs::read(repository().join("Cargo.lock")).unwrap();
    folder.write("my_shop/Cargo.lock", lock);
    folder.scaffold_in("my_shop", "domain orders");
    folder.scaffold_in("my_shop", "tool orders get_order");

    let manifest = "--manifest-path my_shop/Cargo.toml";
    folder.cargo(&format!("fmt --check {manifest}"));
    let tests = folder.cargo(&format!("test --lib {manifest}"));
    assert!(tests.contains("2 passed; 0 failed"), "{tests}");
    assert!(
        folder
            .read("my_shop/wrangler.toml")
            .starts_with("name = \"my-shop\"\n")
    );
    assert_ne!(
        folder.read("my_shop/.dev.vars"),
        folder.read("other/.dev.vars")
    );
    assert!(folder.read("my_shop/.gitignore").contains("\n.dev.vars\n"));
    assert!(
        folder
            .read("other/Cargo.toml")
            .contains(r#"toolrack-workers = { version = "0.1" }"#)
    );
}

#[test]
fn the_dependency_is_a_version_a_repository_or_a_folder() {
    let folder = Folder::empty();
    folder.scaffold("new a --version 0.1");
    assert!(
        folder
            .read("a/Cargo.toml")
            .ends_with("\ntoolrack = { version = \"0.1\", features = [\"install\"] }\n")
    );
    folder.scaffold("new b --git file:///srv/toolrack.git");
    assert!(
        folder
            .read("b/Cargo.toml")
            .contains(r#"toolrack = { git = "file:///srv/toolrack.git", "#)
    );

    folder.write(
        "rack/runtime/Cargo.toml",
        "[package]\nname = \"toolrack\"\nedition = \"2024\"\n[features]\ninstall = []\n",
    );
    folder.write("rack/runtime/src/lib.rs", "");
    for (name, path) in [("c", "rack"), ("d", "rack/runtime")] {
        folder.scaffold(&format!("new {name} --path {path}"));
        let tree = folder.cargo(&format!("tree --manifest-path {name}/Cargo.toml"));
        assert!(tree.contains("toolrack v0.0.0"), "{tree}");
    }
    // As in the README, and further away.
    for (words, made) in [
        ("new ../e --path .", "e"),
        (
            "new ../far/away/F.rs/ --name f --path runtime",
            "far/away/F.rs",
        ),
    ] {
        folder.scaffold_in("rack", words);
        let tree = folder.cargo(&format!("tree --manifest-path {made}/Cargo.toml"));
        assert!(tree.contains("toolrack v0.0.0"), "{tree}");
    }
    let dockerfile = folder.read("far/away/F.rs/Dockerfile");
    assert!(dockerfile.ends_with("ENTRYPOINT [\"f\"]\n"), "{dockerfile}");
    assert!(folder.read("c/.gitignore").contains(".env\n"));
}

#[test]
fn inside_a_workspace_the_server_becomes_a_member() {
    let folder = Folder::empty();
    folder.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = []\n\n[workspace.lints.rust]\nmissing_docs = \"warn\"\n");
    folder.scaffold("new shop");
    assert!(folder.read("Cargo.toml").contains(r#"members = ["shop"]"#));
    assert!(!folder.path.join("shop/.github").exists());
    folder.refuses("domain orders", "the folder of one of its packages");
    folder.scaffold_in("shop", "domain orders");
    assert!(folder.read("shop/src/main.rs").contains("mod orders;"));
}
