use std::fs;

use crate::folder::Folder;

#[test]
fn a_server_needs_a_sound_name_a_free_folder_and_a_real_dependency() {
    let folder = Folder::empty();
    folder.write("taken/notes.txt", "mine");
    for (words, why) in [
        ("new taken", "exists already"),
        ("new .", "exists already"),
        ("new deep/er/My.Shop", "pass --name"),
        ("new deep/er/fn", "keyword"),
        ("new taken/notes.txt/shop", "cannot make the folder"),
        ("new 9lives", "a letter first"),
        ("new Shop", "lowercase"),
        ("new fn", "keyword"),
        ("new test", "built-in test library"),
        ("new toolrack", "try `toolrack-server`"),
        ("new shop --version latest", "not a version"),
        ("new shop --git toolrack.git", "with a scheme"),
        ("new shop --path taken", "not a checkout of Toolrack"),
        ("new shop --path a --version 1", "cannot be used with"),
        ("domain orders", "cargo toolrack new"),
    ] {
        folder.refuses(words, why);
    }
}

#[test]
fn bad_and_used_names_are_refused() {
    let shop = Folder::server();
    shop.scaffold("domain order_book");
    shop.write("src/order_book/get_draft.rs", "// Not declared yet.");
    shop.write("src/notes.rs", "// Not declared yet.");
    shop.write(
        "src/hello/get_greeting.rs",
        shop.read("src/hello/get_greeting.rs")
            .replace("read_only", "read_only, name = \"say-hi\""),
    );
    for (words, why) in [
        ("domain OrderBook", "try `order_book`"),
        ("domain ../up", "cannot name a domain"),
        ("domain café", "ASCII"),
        ("domain a__b", "try `a_b`"),
        ("domain type", "keyword"),
        ("domain gen", "keyword"),
        ("domain self", "keyword"),
        ("domain console", "the server's own routes"),
        ("domain toolrack", "would mistake"),
        ("domain result", "would hide"),
        ("domain order-book", "`order_book` exists already"),
        ("domain notes", "notes.rs exists already"),
        ("tool hello move", "keyword"),
        ("tool hello getOrder", "try `get_order`"),
        (&format!("tool hello {}", "a".repeat(65)), "at most 64"),
        ("tool order_book say_hi", "get_greeting.rs:10"),
        ("tool hello get_greeting", "already has something named"),
        ("tool order_book get_draft", "get_draft.rs exists already"),
        ("tool helo get_x", "it has hello, order_book"),
    ] {
        shop.refuses(words, why);
    }
}

#[test]
fn a_main_that_cannot_be_edited_is_left_alone() {
    let shop = Folder::server();
    let utf16: Vec<u8> = "\u{feff}fn main() {}"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (main, why) in [
        (&b"\nfn main( {}"[..], "main.rs:2 is not valid Rust"),
        (b"mod a; fn main() {\n}", "no clear place"),
        (b"struct Orders;", "named `Orders`"),
        (b"#[path = \"main.rs\"] mod again;", "includes itself"),
        (&utf16, "UTF-8"),
    ] {
        shop.write("src/main.rs", main);
        shop.refuses("domain orders", why);
    }
    shop.write(
        "src/main.rs",
        "mod inner {\n#[mcp_domain] struct Orders;\n}",
    );
    shop.refuses("tool orders get_order", "a file of its own");

    let main = shop.path.join("src/main.rs");
    let mut permissions = fs::metadata(&main).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&main, permissions).unwrap();
    shop.refuses("domain stock", "read-only");
}

#[test]
fn a_package_without_toolrack_is_refused() {
    let shop = Folder::server();
    shop.write(
        "Cargo.toml",
        "[package]\nname = \"shop\"\nedition = \"2024\"\n",
    );
    shop.refuses("domain orders", "does not depend on toolrack");
}
