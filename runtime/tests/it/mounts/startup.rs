//! Which instances start and stop, and which names stop startup.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolrack::{Builder, Server, Tool, prelude::*};

use super::{Lighthouse, TeamWiki, both, tool_names};

async fn error_of(builder: Builder) -> String {
    builder.test_client().await.err().unwrap().to_string()
}

#[tokio::test]
async fn a_mount_is_selected_by_its_own_name() {
    let client = both()
        .domains(["staging", "lighthouse"])
        .test_client()
        .await
        .unwrap();
    let names = tool_names(&client).await;
    assert!(
        names.iter().all(|name| name.starts_with("staging_")),
        "{names:?}"
    );
    let result = client.call("staging_show_sites", json!({})).await;
    assert!(result.text().starts_with("trial trial trial"));
    assert!(client.server().try_state::<TeamWiki>().is_none());

    let client = both().domains(["team_wiki"]).test_client().await.unwrap();
    let names = tool_names(&client).await;
    assert!(
        !names.iter().any(|name| name.starts_with("staging_")),
        "{names:?}"
    );
    assert!(
        client
            .server()
            .mounted_state::<TeamWiki>("staging")
            .is_none()
    );
}

#[tokio::test]
async fn a_domain_that_nothing_builds_is_served_only_through_its_mounts() {
    let builder = Server::builder().mount("staging", TeamWiki { site: "trial" });
    let error = error_of(builder.domains(["team_wiki"])).await;
    assert!(
        error.contains("`team_wiki`, which is not a domain"),
        "{error}"
    );
    assert!(!error.contains("Nothing builds"), "{error}");
}

#[tokio::test]
async fn a_name_that_is_taken_or_not_valid_stops_startup() {
    let wiki = || TeamWiki { site: "other" };
    let long = "a".repeat(60);
    for (name, expected) in [
        ("staging", "the domain `staging` is defined twice"),
        ("Lighthouse", "Give the mount another name."),
        ("health", "one of the server's own routes"),
        ("my wiki", "must be a letter, then"),
        ("", "must be a letter, then"),
        (&long, "has more than 64 characters"),
    ] {
        let builder = both()
            .mount(name, wiki())
            .domains(["staging", "lighthouse", name]);
        let error = error_of(builder).await;
        assert!(error.contains(expected), "{name}: {error}");
    }

    let error = error_of(both().tool(tool("lighthouse", "staging_edit_note"))).await;
    assert!(
        error.contains("`staging_edit_note` is defined twice"),
        "{error}"
    );
    assert!(error.contains("(in the mount `staging`)"), "{error}");
}

fn tool(domain: &'static str, name: &str) -> toolrack::Definition {
    Tool::new(domain, name, "Names its domain.")
        .handler(move |_: Ctx, _: Value| async move { domain })
}

#[tokio::test]
async fn the_names_of_a_domain_that_is_not_served_stop_nothing() {
    let long = "a".repeat(60);
    let builder = both()
        .mount(long, TeamWiki { site: "other" })
        .mount("team_wiki", Lighthouse::default())
        .tool(tool("lighthouse", "edit_note"))
        .tool(tool("elsewhere", "edit_note"));
    let client = builder.domains(["lighthouse"]).test_client().await.unwrap();
    assert_eq!(
        client.call("edit_note", json!({})).await.text(),
        "lighthouse"
    );
}

#[mcp_domain]
struct Cistern {
    name: String,
    stopped: Arc<Mutex<Vec<String>>>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct CisternSettings {
    /// Its name.
    cistern_name: Option<String>,
}

impl FromSettings for Cistern {
    type Settings = CisternSettings;

    async fn start(settings: CisternSettings, _: &Startup) -> Result<Self, StartError> {
        let name = settings
            .cistern_name
            .ok_or_else(|| StartError::disabled("Set CISTERN_NAME."))?;
        let stopped = Arc::default();
        Ok(Self { name, stopped })
    }

    async fn stop(&self) {
        self.stopped.lock().unwrap().push(self.name.clone());
    }
}

/// Names the cistern.
#[mcp_tool(domain = Cistern)]
async fn name_cistern(cistern: &Cistern) -> String {
    cistern.name.clone()
}

#[tokio::test]
async fn a_mount_needs_no_setting_and_is_stopped_once() {
    let stopped = Arc::new(Mutex::new(Vec::new()));
    let spare = Cistern {
        name: "spare".to_owned(),
        stopped: stopped.clone(),
    };
    let builder = Server::builder()
        .without_environment()
        .mount("spare", spare);
    let client = builder
        .domains(["cistern", "spare"])
        .test_client()
        .await
        .unwrap();
    assert_eq!(tool_names(&client).await, ["spare_name_cistern"]);
    assert_eq!(
        client.call("spare_name_cistern", json!({})).await.text(),
        "spare"
    );
    client.server().shutdown().await;
    drop(client);
    assert_eq!(*stopped.lock().unwrap(), ["spare"]);
}
