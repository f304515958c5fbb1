//! Which event an emit reaches, and what is refused.

use toolrack::{Tool, serde_json::json, store::Store, testing::TestCtx};

use super::*;

#[tokio::test]
async fn an_event_is_listed_with_its_schemas_to_those_who_may_hear_it() {
    let client = postroom().test_client().await.unwrap();
    let listed = client.request("events/list", json!({})).await.unwrap();
    let event = &listed["events"][1];
    assert_eq!(event["name"], EVENT);
    assert_eq!(event["description"], "A parcel has left.");
    assert_eq!(event["delivery"], json!(["poll", "push"]));
    assert_eq!(event["inputSchema"]["properties"]["region"]["maxLength"], 8);
    assert_eq!(event["payloadSchema"]["required"], json!(["id", "region"]));

    let stranger = client.as_caller(Caller::user("bob"));
    let listed = stranger.request("events/list", json!({})).await.unwrap();
    assert_eq!(listed["events"].as_array().unwrap().len(), 1);
    let resources = client.request("resources/list", json!({})).await.unwrap();
    assert_eq!(resources["resources"], json!([]));
    let call = client.call(EVENT, json!({})).await;
    assert!(call.text().contains("Unknown tool"), "{}", call.text());
}

#[tokio::test]
async fn only_an_endpoint_with_events_has_the_extension() {
    let discover = async |builder: Builder| {
        let client = builder.test_client().await.unwrap();
        let discovered = client.request("server/discover", json!({})).await.unwrap();
        let listed = client.request("events/list", json!({})).await;
        (discovered["capabilities"].clone(), listed)
    };
    let (capabilities, _) = discover(postroom()).await;
    assert_eq!(
        capabilities["extensions"]["io.modelcontextprotocol/events"],
        json!({})
    );
    assert_eq!(capabilities["events"], json!({}));

    let tool = Tool::new("still", "rest", "Rests.").handler(async |_: Ctx, _: Value| "Done.");
    let (capabilities, listed) = discover(Server::builder().domains(["still"]).tool(tool)).await;
    assert!(!capabilities.to_string().contains("events"));
    assert_eq!(listed.unwrap_err()["code"], -32601);
}

#[tokio::test]
async fn an_emit_that_cannot_be_delivered_is_an_error_that_names_the_type() {
    #[derive(Serialize, JsonSchema)]
    struct Undeclared {}

    let client = postroom().test_client().await.unwrap();
    let server = client.server();
    let error = server
        .emit_to(Audience::Everyone, Undeclared {})
        .await
        .unwrap_err();
    assert!(format!("{error:?}").contains("Undeclared`"), "{error:?}");
    let large = Dispatched {
        id: 1,
        region: "x".repeat(300_000),
    };
    let error = server.emit_to(Audience::Everyone, large).await.unwrap_err();
    assert!(
        format!("{error:?}").contains("Dispatched` takes 300"),
        "{error:?}"
    );

    let anonymous = TestCtx::new().as_caller(Caller::anonymous()).build();
    assert!(anonymous.emit(parcel(1)).await.is_err());
    TestCtx::new().build().emit(parcel(1)).await.unwrap();
}

#[tokio::test]
async fn a_mount_has_events_of_its_own() {
    let builder = postroom().domains(["postroom", "north"]);
    let builder = builder.mount(
        "north",
        Postroom {
            closed_region: "us",
        },
    );
    let client = builder.test_client().await.unwrap();
    let mut first = client.subscribe(EVENT, json!({})).await;
    let north = Caller::user("ada").with_scopes(["north:read", "north:vault"]);
    let north = client.as_caller(north);
    let mut mounted = north.subscribe("north_parcel.dispatched", json!({})).await;

    for (id, region) in [(1, "eu"), (2, "us"), (3, "vault")] {
        let sent = north
            .call(
                "north_dispatch_parcel",
                json!({ "id": id, "region": region }),
            )
            .await;
        assert!(!sent.is_error(), "{}", sent.text());
    }
    let server = client.server();
    server
        .emit_in_mount("north", Audience::Everyone, parcel(4))
        .await
        .unwrap();
    server
        .emit_in_mount("nroth", Audience::Everyone, parcel(5))
        .await
        .unwrap_err();
    emit(server, Audience::Everyone, 6).await;
    assert_eq!(ids(&mounted.received().await), [1, 3, 4]);
    assert_eq!(ids(&first.received().await), [6]);
}

#[tokio::test]
async fn a_replica_emits_the_events_of_a_domain_that_only_another_serves() {
    let store = Arc::default();
    let serving = on(&store).test_client().await.unwrap();
    let other = Server::builder().domains(["crier"]).store(store);
    let other = other.test_client().await.unwrap();
    let mut parcels = serving.subscribe(EVENT, json!({})).await;
    assert!(!other.call("cry_and_dispatch", json!({})).await.is_error());
    assert_eq!(ids(&parcels.received().await), [1]);
    let refused = other.request("events/poll", json!({ "name": EVENT })).await;
    assert_eq!(refused.unwrap_err()["code"], -32023);
}

#[tokio::test]
async fn a_store_without_a_log_stops_a_server_that_has_events() {
    let store = crate::store::own_store::MapStore::default();
    assert!(store.log().is_none());
    let error = postroom().store(store).test_client().await.err().unwrap();
    assert!(
        error.to_string().contains("implement `Store::log`"),
        "{error}"
    );
}

#[cfg(feature = "http")]
#[tokio::test]
async fn an_exposed_server_without_a_store_keeps_events_in_memory() {
    let builder = postroom().setting("MCP_API_KEYS", "ada:0123456789abcdef");
    let client = builder.start().await.unwrap().client();
    let mut parcels = client.subscribe(EVENT, json!({})).await;
    emit(client.server(), Audience::Everyone, 1).await;
    assert_eq!(ids(&parcels.received().await), [1]);
}
