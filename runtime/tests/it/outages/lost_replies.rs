//! A write that is made, though its reply never comes.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use toolrack::store::StoreErrorKind::InDoubt;

use super::{agreement, get, keyed, replica, server, start, wait};
use crate::tasks::{Journal, extended, settled};

/// At once, and only after the writer has given up.
const DELAYS: [Duration; 2] = [Duration::ZERO, Duration::from_secs(8)];

#[tokio::test(start_paused = true)]
async fn a_retry_runs_a_keyed_call_whose_first_write_got_no_reply() {
    for delay in DELAYS {
        let (journal, store) = (Journal::default(), Arc::default());
        let (one, link) = replica(server(&journal), &store).await;
        let (two, _) = replica(server(&journal), &store).await;
        link.faults().unanswered_writes.push_back(delay);
        let first = one.call("pay", keyed("k", "note:paid")).await;
        assert_eq!(first.error_code(), Some("UNAVAILABLE"));
        wait(6).await;
        assert!(journal.lines().is_empty());
        assert_eq!(
            two.call("pay", keyed("k", "note:paid")).await.json::<u8>(),
            1
        );
        assert_eq!(journal.lines(), ["paid"]);
    }
}

#[tokio::test(start_paused = true)]
async fn and_one_whose_second_round_got_none() {
    for delay in DELAYS {
        let (journal, store) = (Journal::default(), Arc::default());
        let (one, link) = replica(server(&journal), &store).await;
        let (two, _) = replica(server(&journal), &store).await;
        let arguments = || keyed("k", "step:a ask:One? ask:Two? note:paid");
        // It has too few answers, so the call stays at its second question.
        let halfway = one.answering([true]);
        assert!(halfway.call("pay", arguments()).await.is_error());

        link.faults().unanswered_writes.push_back(delay);
        let second = one.answering([true; 2]).call("pay", arguments()).await;
        assert_eq!(second.error_code(), Some("UNAVAILABLE"));
        wait(6).await;
        let retry = two.answering([true; 2]).call("pay", arguments()).await;
        assert_eq!(retry.json::<u8>(), 4);
        assert_eq!(journal.lines(), ["a", "paid"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_goes_on_after_an_update_that_got_no_reply() {
    for delay in DELAYS {
        let (journal, store) = (Journal::default(), Arc::default());
        let (one, link) = replica(server(&journal), &store).await;
        let (two, _) = replica(server(&journal), &store).await;
        let id = start(&one, "report", "ask:Sure? note:done").await;
        let update = agreement(&settled(&one, &id).await);
        link.faults().unanswered_writes.push_back(delay);
        let error = extended(&one, "tasks/update", update.clone()).await;
        assert_eq!(error.unwrap_err()["code"], 503);
        extended(&two, "tasks/update", update).await.unwrap();
        assert_eq!(settled(&two, &id).await["status"], "completed");
        assert_eq!(journal.lines(), ["done"]);
    }
}

#[tokio::test(start_paused = true)]
async fn attempts_to_resume_do_not_pile_up_while_no_write_succeeds() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, crashed) = replica(server(&journal), &store).await;
    let (two, link) = replica(server(&journal), &store).await;
    let id = start(&one, "export", "sleep:100").await;
    crashed.cut(100_000, InDoubt);
    link.faults().is_read_only = true;
    get(&two, &id).await;
    wait(300).await;
    link.faults().log.clear();
    wait(10).await;
    let operations = link.faults().log.len();
    assert!((1..150).contains(&operations), "{operations}");

    link.faults().is_read_only = false;
    assert_eq!(settled(&two, &id).await["status"], "completed");
}

#[tokio::test(start_paused = true)]
async fn nor_do_the_writes_in_doubt_of_a_store_that_stays_broken() {
    let (one, link) = replica(server(&Journal::default()), &Arc::default()).await;
    link.cut(100_000, InDoubt);
    for _ in 0..15 {
        let calls = join_all((0..100).map(|key| one.call("pay", keyed(key, "")))).await;
        assert_eq!(calls[99].error_code(), Some("UNAVAILABLE"));
    }
    // Each is looked for once in four seconds.
    link.faults().log.clear();
    wait(40).await;
    let reads = link.faults().log.iter().filter(|it| **it == "get").count();
    assert!((1..12_000).contains(&reads), "{reads}");
}
