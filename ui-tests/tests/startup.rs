//! What the compiler cannot see, and startup refuses. No server can start in this binary, so it
//! stands apart from the other tests.

use toolrack::{Server, prelude::*};

// In separate lists, and without its macros, the compiler cannot compare its names with the others'.
toolrack::link!(
    #[no_macros]
    fixture_twin
);

toolrack::link!(
    fixture_orders,
    anyhow,
    schemars,
    #[exclude]
    handbook,
    #[exclude]
    fixture_stock,
    #[exclude]
    fixture_stok
);

#[mcp_domain]
struct Shelf;

/// A book, by its id.
#[mcp_resource(domain = "shelf", uri = "shelf://{id}")]
async fn book_by_id(id: String) -> String {
    id
}

/// A book, by its title.
#[mcp_resource(domain = "shelf", uri = "shelf://{title}")]
async fn book_by_title(title: String) -> String {
    title
}

/// Is in the domain of a crate that is left out.
#[mcp_tool(domain = handbook::Wiki)]
async fn count_pages() {}

#[tokio::test]
async fn startup_names_both_places_of_a_duplicate_and_each_crate_that_brings_nothing() {
    let server = Server::builder().without_environment();
    let server = server.mount("drafts", handbook::Wiki);
    let error = server.local_only().router().await.unwrap_err();
    let problem = |part| {
        let found = error.problems().find(|problem| problem.contains(part));
        found
            .unwrap_or_else(|| panic!("no {part:?} in {error}"))
            .replace('\\', "/")
    };

    let tool = problem("the tool `get_order` is defined twice");
    assert!(
        tool.contains("orders/src/lib.rs:") && tool.contains("twin/src/lib.rs:12"),
        "{tool}"
    );
    assert!(
        tool.contains(" as my_prefix` in `main!` or `link!`"),
        "{tool}"
    );
    let uri = problem("the resource URI");
    assert!(
        uri.contains("startup.rs:29") && uri.contains("startup.rs:35"),
        "{uri}"
    );
    assert!(problem("`count_pages`").contains("whose crate `fixture_wiki` is not served"));
    assert!(problem(".mount(\"drafts\"").contains("whose crate `fixture_wiki` is not served"));
    assert!(problem("disagree").contains("the prefix of the crate `serde`"));
    assert!(problem("is given a prefix").contains("`thiserror`"));
    assert!(problem("#[exclude]").starts_with("`#[exclude] fixture_stok` names neither"));
    for name in ["`anyhow`", "`schemars`"] {
        assert!(problem(name).contains("brings no domain and no tool"));
    }
}

toolrack::link!(serde as one, thiserror as unused);
toolrack::link!(serde as another);

#[tokio::test]
async fn a_duplicate_in_a_domain_that_is_not_served_is_no_problem() {
    let server = Server::builder().without_environment().domains(["twin"]);
    let error = server.local_only().router().await.unwrap_err().to_string();
    assert!(!error.contains("defined twice"), "{error}");
}
