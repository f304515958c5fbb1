//! Which store a URL names. Nothing here uses one.

use toolrack::store::open;

#[test]
fn without_a_url_only_a_local_server_has_a_store() {
    for unset in [None, Some(" ")] {
        assert!(open(unset, "test", true).unwrap().is_none());
        assert!(open(unset, "test", false).unwrap().is_some());
    }
}

#[test]
fn a_scheme_needs_its_feature() {
    let memory = open(Some(" Memory:\r\n"), "test", true).unwrap().unwrap();
    assert!(!memory.is_shared());
    for (url, feature, compiled) in [
        ("sqlite://store.db", "`sqlite`", cfg!(feature = "sqlite")),
        (
            "PostgreSQL://127.0.0.1/app",
            "`postgres`",
            cfg!(feature = "postgres"),
        ),
    ] {
        match open(Some(url), "test", true) {
            Ok(store) => assert!(compiled && store.unwrap().is_shared()),
            Err(error) => assert!(!compiled && error.to_string().contains(feature)),
        }
    }
}

#[test]
fn a_bad_url_names_the_setting_and_quotes_nothing() {
    for url in [
        "redis://me:hunter2@cache",
        "hunter2",
        "memory:hunter2",
        "postgres://me:hunter2/x@db/app",
        "sqlite://",
        "sqlite::memory:",
        "sqlite://~/store.db",
        "sqlite://store.db?key=hunter2",
    ] {
        let error = open(Some(url), "test", true).err().expect(url).to_string();
        assert!(error.starts_with("MCP_STORE_URL: "), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}
