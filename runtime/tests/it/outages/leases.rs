//! What a replica does while it cannot renew its leases, and what the others do meanwhile.

use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;
use toolrack::store::StoreErrorKind::{Busy, InDoubt};

use super::{get, keyed, replica, server, start, wait};
use crate::tasks::{Journal, assert_fails, builder, extended, plain, settled, tool};

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_cut_off_stops_before_its_call_counts_as_interrupted() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, link) = replica(server(&journal), &store).await;
    let (two, _) = replica(server(&journal), &store).await;
    let arguments = || keyed("k", "tick:500");
    let first = tokio::spawn(async move { one.call("pay", arguments()).await });
    journal.wait_for(1).await;
    link.cut(300, InDoubt);

    let repeat = two.call("pay", arguments()).await;
    assert_eq!(repeat.error_code(), Some("OUTCOME_UNKNOWN"));
    assert!(repeat.text().contains("may still arrive"));
    let ticks = journal.lines().len();
    assert_eq!(first.await.unwrap().error_code(), Some("INTERRUPTED"));
    wait(600).await;
    assert_eq!(journal.lines().len(), ticks);
}

#[tokio::test(start_paused = true)]
async fn a_task_counts_as_cancelled_only_once_it_has_stopped() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, link) = replica(server(&journal), &store).await;
    let (two, _) = replica(server(&journal), &store).await;
    for cut_secs in [0, 300] {
        let id = start(&one, "export", "tick:500").await;
        link.cut(cut_secs, InDoubt);
        extended(&two, "tasks/cancel", id.clone()).await.unwrap();
        let wanted = if cut_secs == 0 {
            "cancelled"
        } else {
            "working"
        };
        assert_eq!(get(&two, &id).await["status"], wanted);
        assert_eq!(settled(&two, &id).await["status"], "cancelled");
        let ticks = journal.lines().len();
        wait(600).await;
        assert_eq!(journal.lines().len(), ticks);
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_outlast_an_outage_and_a_store_that_is_locked_for_long() {
    for (secs, kind) in [(20, InDoubt), (45, InDoubt), (600, Busy)] {
        let (journal, store) = (Journal::default(), Arc::default());
        let (one, slower) = replica(server(&journal), &store).await;
        let (two, faster) = replica(server(&journal), &store).await;
        let running = start(&one, "report", "tick:60").await;
        let finishing = start(&one, "report", "sleep:35").await;
        get(&two, &running).await;
        wait(30).await;
        faster.cut(secs - 8, kind);
        slower.cut(secs, kind);
        wait(secs).await;
        for id in [running, finishing] {
            assert_eq!(settled(&two, &id).await["status"], "completed", "{secs}");
        }
        assert_eq!(journal.lines().len(), 60);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_outlasts_renewals_that_find_its_record_being_written() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, link) = replica(server(&journal), &store).await;
    let (two, _) = replica(server(&journal), &store).await;
    let id = start(&one, "report", "tick:90").await;
    get(&two, &id).await;
    wait(30).await;
    link.faults().locked_renewals = 8;
    assert_eq!(settled(&two, &id).await["status"], "completed");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_was_interrupted_before_its_handle_does_not_resume_for_nobody() {
    let journal = Journal::default();
    let (one, link) = replica(server(&journal), &Arc::default()).await;
    let call = plain(&one, "export", json!({ "do": "tick:500" }));
    let (result, ()) = tokio::join!(call, async {
        journal.wait_for(1).await;
        link.cut(100, InDoubt);
    });
    assert_fails(&result, "INTERRUPTED");
    let ticks = journal.lines().len();
    wait(600).await;
    assert_eq!(journal.lines().len(), ticks);
}

#[tokio::test(start_paused = true)]
async fn a_replica_without_the_tool_leaves_its_task_alone() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, link) = replica(server(&journal), &store).await;
    let lacking = builder().tool(journal.tool(tool("report").task()));
    let (lacking, _) = replica(lacking, &store).await;
    let wanted = start(&one, "export", "step:a sleep:20 step:b").await;
    journal.wait_for(1).await;
    link.cut(100_000, InDoubt);
    for _ in 0..60 {
        wait(10).await;
        assert_eq!(get(&lacking, &wanted).await["status"], "working");
    }

    let (three, link) = replica(server(&journal), &store).await;
    let began = Instant::now();
    assert_eq!(settled(&three, &wanted).await["status"], "completed");
    assert!(began.elapsed().as_secs() < 30 + 20);
    assert_eq!(journal.lines(), ["a", "b"]);

    // If no replica has the tool any more, it does not stay `working` for ever.
    let orphan = start(&three, "export", "sleep:20").await;
    link.cut(100_000, InDoubt);
    for _ in 0..125 {
        wait(30).await;
        get(&lacking, &orphan).await;
    }
    assert_eq!(get(&lacking, &orphan).await["status"], "failed");
}

#[tokio::test(start_paused = true)]
async fn a_task_whose_client_left_before_the_handle_is_stopped() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, link) = replica(server(&journal), &store).await;
    link.faults().round_trip = std::time::Duration::from_secs(2);
    let params = json!({ "name": "report", "arguments": { "do": "tick:5" } });
    tokio::select! {
        _ = extended(&one, "tools/call", params) => unreachable!(),
        () = wait(1) => {}
    }
    wait(60).await;
    assert!(journal.lines().is_empty());
    assert!(link.faults().log.contains(&"delete"));
}

/// Its hang-up cancels nothing, so the task runs until its handle is due.
#[cfg(feature = "http")]
#[tokio::test(start_paused = true)]
async fn so_is_that_of_a_2025_client() {
    use toolrack::{Caller, http::request::Parts, store::MemoryStore};

    let journal = Journal::default();
    let server = server(&journal).store(MemoryStore::default());
    let server = server.authenticate(async |_: Parts| Caller::user("ada"));
    let app = server.router().await.unwrap();
    let params = json!({ "name": "report", "arguments": { "do": "tick:500" } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let call = call.to_string();
    tokio::select! {
        _ = crate::authenticators::send(&app, "POST /mcp", &[], &call) => unreachable!(),
        () = wait(1) => {}
    }
    wait(600).await;
    assert!((40..50).contains(&journal.lines().len()));
}
