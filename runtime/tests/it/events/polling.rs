//! Polling: audiences, arguments, cursors and gaps.

use super::*;

#[tokio::test]
async fn an_event_reaches_its_audience_alone() {
    let client = postroom().test_client().await.unwrap();
    let lone = Caller::user("admin").with_scopes(["postroom:read"]);
    // A tenant may be named as an owner is.
    let callers = [
        reader("admin", "acme"),
        reader("bob", "acme"),
        reader("admin", "user:admin"),
        lone,
    ];
    let mut subscriptions = Vec::new();
    for caller in &callers {
        subscriptions.push(
            client
                .as_caller(caller.clone())
                .subscribe(EVENT, json!({}))
                .await,
        );
    }
    for (id, caller) in [(1, 0), (2, 2), (3, 3)] {
        let sender = client.as_caller(callers[caller].clone());
        sender
            .call("dispatch_parcel", json!({ "id": id, "region": "eu" }))
            .await;
    }
    emit(client.server(), Audience::Everyone, 4).await;
    emit(client.server(), Audience::owner_of(&callers[0]).unwrap(), 5).await;
    emit(client.server(), tenant("acme"), 6).await;
    let expected = [&[1, 4, 5, 6][..], &[1, 4, 6], &[2, 4], &[3, 4]];
    for (subscription, expected) in subscriptions.iter_mut().zip(expected) {
        assert_eq!(ids(&subscription.received().await), expected);
    }
}

#[tokio::test]
async fn the_function_narrows_by_arguments_and_caller() {
    let client = postroom().test_client().await.unwrap();
    let ada = client.as_caller(reader("ada", "acme"));
    let mut all = ada.subscribe(EVENT, json!({})).await;
    let mut us = ada.subscribe(EVENT, json!({ "region": "us" })).await;
    for (id, region) in [(1, "eu"), (2, "us"), (3, "vault")] {
        ada.call("dispatch_parcel", json!({ "id": id, "region": region }))
            .await;
    }
    assert_eq!(ids(&all.received().await), [1, 2]);
    assert_eq!(ids(&us.received().await), [2]);
}

#[tokio::test]
async fn bad_requests_get_the_codes_of_the_specification() {
    let client = postroom().test_client().await.unwrap();
    let error = async |client: &TestClient, params| {
        client.request("events/poll", params).await.unwrap_err()
    };
    let unknown = error(&client, json!({ "name": "nothing" })).await;
    assert_eq!(
        (&unknown["code"], &unknown["data"]["kind"]),
        (&json!(-32023), &json!("event"))
    );
    let stranger = client.as_caller(Caller::user("bob"));
    assert_eq!(
        error(&stranger, json!({ "name": EVENT })).await["code"],
        -32024
    );
    for params in [
        json!({}),
        json!({ "name": EVENT, "arguments": { "region": "far too long" } }),
        json!({ "name": EVENT, "arguments": { "colour": "red" } }),
        json!({ "name": EVENT, "arguments": [] }),
        json!({ "name": EVENT, "cursor": "1.2.3" }),
    ] {
        assert_eq!(
            error(&client, params.clone()).await["code"],
            -32602,
            "{params}"
        );
    }
}

#[tokio::test]
async fn pages_follow_each_other_and_a_cursor_can_be_used_again() {
    let client = postroom().test_client().await.unwrap();
    emit(client.server(), Audience::Everyone, 0).await;
    let start = poll(&client, json!({ "cursor": null })).await;
    assert_eq!(start["events"], json!([]));
    for id in 1..=3 {
        emit(client.server(), Audience::Everyone, id).await;
    }
    let params = json!({ "cursor": start["cursor"], "maxEvents": 2 });
    let first = poll(&client, params.clone()).await;
    assert_eq!(
        (polled_ids(&first), &first["hasMore"]),
        (vec![1, 2], &json!(true))
    );
    assert_eq!(poll(&client, params).await["events"], first["events"]);
    let second = poll(&client, json!({ "cursor": first["cursor"] })).await;
    assert_eq!(
        (polled_ids(&second), &second["hasMore"]),
        (vec![3], &json!(false))
    );
    let event = second["events"][0].as_object().unwrap();
    assert!(event.keys().eq(["eventId", "name", "timestamp", "data"]));
    event["timestamp"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap();
}

#[tokio::test]
async fn a_greedy_tenant_loses_only_its_own_events_and_shows_in_no_other_cursor() {
    let client = postroom()
        .setting("MCP_MAX_EVENT_BYTES", "1048576")
        .test_client()
        .await
        .unwrap();
    let [quiet, greedy] = ["quiet", "greedy"].map(|name| client.as_caller(reader("admin", name)));
    let quiet_start = poll(&quiet, json!({})).await;
    let greedy_start = poll(&greedy, json!({})).await;
    emit(client.server(), tenant("quiet"), 1).await;
    let before = poll(&quiet, json!({})).await;
    flood(client.server(), tenant("greedy"), 3 << 20).await;

    let page = poll(&quiet, json!({ "cursor": quiet_start["cursor"] })).await;
    assert_eq!(
        (polled_ids(&page), &page["truncated"]),
        (vec![1], &json!(false))
    );
    let without_time = |page: &Value| {
        page["cursor"]
            .as_str()
            .unwrap()
            .rsplit_once('.')
            .unwrap()
            .0
            .to_owned()
    };
    assert_eq!(without_time(&page), without_time(&before));
    assert_eq!(
        without_time(&poll(&quiet, json!({})).await),
        without_time(&before)
    );

    let page = poll(&greedy, json!({ "cursor": greedy_start["cursor"] })).await;
    assert_eq!(page["truncated"], true);
    assert_eq!(
        poll(&greedy, json!({ "cursor": page["cursor"] })).await["truncated"],
        false
    );
}

#[tokio::test]
async fn a_cursor_that_is_too_old_or_of_a_lost_log_is_a_gap() {
    let client = postroom().test_client().await.unwrap();
    let start = poll(&client, json!({})).await["cursor"].take();
    emit(client.server(), Audience::Everyone, 1).await;

    let (without_time, _) = start.as_str().unwrap().rsplit_once('.').unwrap();
    let page = poll(&client, json!({ "cursor": format!("{without_time}.1") })).await;
    assert_eq!(
        (polled_ids(&page), &page["truncated"]),
        (vec![1], &json!(true))
    );
    tokio::time::sleep(Duration::from_millis(5)).await;
    let page = poll(&client, json!({ "cursor": start, "maxAgeMs": 1 })).await;
    assert_eq!(
        (polled_ids(&page), &page["truncated"]),
        (vec![], &json!(true))
    );
    let page = poll(&client, json!({ "cursor": start, "maxAgeMs": 3_600_000 })).await;
    assert_eq!(
        (polled_ids(&page), &page["truncated"]),
        (vec![1], &json!(false))
    );

    let restarted = postroom().test_client().await.unwrap();
    emit(restarted.server(), Audience::Everyone, 2).await;
    let page = poll(&restarted, json!({ "cursor": page["cursor"] })).await;
    assert_eq!(
        (polled_ids(&page), &page["truncated"]),
        (vec![2], &json!(true))
    );
}

#[tokio::test]
async fn a_function_that_panics_costs_one_event_and_says_so() {
    let client = postroom().test_client().await.unwrap();
    let start = poll(&client, json!({})).await;
    for (id, region) in [(1, "atlantis"), (2, "eu")] {
        client
            .call("dispatch_parcel", json!({ "id": id, "region": region }))
            .await;
    }
    let page = poll(&client, json!({ "cursor": start["cursor"] })).await;
    assert_eq!(
        (polled_ids(&page), &page["truncated"]),
        (vec![2], &json!(true))
    );
}

#[tokio::test]
async fn an_anonymous_caller_hears_only_what_is_for_everyone_in_a_public_domain() {
    let public = Server::builder()
        .domains(["crier"])
        .setting("MCP_PUBLIC_DOMAINS", "crier");
    let client = public.test_client().await.unwrap();
    let mut heard = client
        .as_caller(Caller::anonymous())
        .subscribe("cried", json!({}))
        .await;
    for audience in [
        tenant(""),
        Audience::Owner(String::new()),
        Audience::Everyone,
    ] {
        let text = format!("{audience:?}");
        client
            .server()
            .emit_to(audience, Cried { text })
            .await
            .unwrap();
    }
    assert_eq!(heard.received().await, [json!({ "text": "Everyone" })]);

    let private = postroom()
        .test_client()
        .await
        .unwrap()
        .as_caller(Caller::anonymous());
    let refused = private
        .request("events/poll", json!({ "name": "cried" }))
        .await;
    assert_eq!(refused.unwrap_err()["code"], 401);
}
