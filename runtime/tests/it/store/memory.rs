//! The store in memory.

use futures_util::StreamExt;
use toolrack::store::{
    Event, MemoryStore, Store,
    suite::{self, helpers::message},
};

#[tokio::test]
async fn passes_the_suite() {
    suite::run(async || MemoryStore::default).await;
}

#[tokio::test]
async fn a_reader_that_falls_behind_is_told_and_ends_with_the_store() {
    let store = MemoryStore::default();
    let subscription = store.subscribe("news").await;
    for _ in 0..300 {
        store.publish("news", b"more").await.unwrap();
    }
    drop(store);
    let events: Vec<_> = subscription.collect().await;
    assert_eq!(events[0], Event::Missed);
    assert_eq!(events[1..], vec![message("more"); 256]);
}
