//! Publishing and subscribing.

use std::collections::BTreeSet;

use crate::store::Event;
use futures_util::future::join_all;

use super::helpers::*;

pub(super) async fn every_subscription_hears_its_topic_in_order(replica: Replica<'_>) {
    let (a, b) = (replica(), replica());
    let topic = "any\0text";
    let mut other = b.subscribe("any").await;
    let subscriptions = join_all([&a, &b, &b].map(|store| store.subscribe(topic))).await;
    let bodies = [vec![], vec![0, 255], vec![7; 100_000], b"last".to_vec()];
    for body in &bodies {
        assert!(a.publish(topic, body).await.unwrap());
    }
    for mut subscription in subscriptions {
        for body in &bodies {
            assert!(next(&mut subscription).await == message(body));
        }
    }
    a.publish("any", b"first").await.unwrap();
    assert_eq!(next(&mut other).await, message("first"));
}

pub(super) async fn a_publisher_learns_whether_anyone_listens(replica: Replica<'_>) {
    let (a, b) = (replica(), replica());
    assert!(!a.publish("answer", b"early").await.unwrap());
    let (dropped, mut kept) = (b.subscribe("answer").await, b.subscribe("answer").await);
    drop(dropped);
    assert!(a.publish("answer", b"yes").await.unwrap());
    assert_eq!(next(&mut kept).await, message("yes"));
    drop(kept);
    let unheard = async || !a.publish("answer", b"late").await.unwrap();
    eventually("nobody listens", unheard).await;
}

pub(super) async fn racing_messages_each_arrive_once(replica: Replica<'_>) {
    let (stores, reader) = ([replica(), replica()], replica());
    let mut subscription = reader.subscribe("news").await;
    let publish = async |writer: u8| {
        for n in 0..25 {
            let store = &stores[usize::from(writer % 2)];
            store.publish("news", &[writer, n]).await.unwrap();
        }
    };
    join_all((0..4).map(publish)).await;
    stores[0].publish("news", b"end").await.unwrap();
    let mut heard = BTreeSet::new();
    for _ in 0..100 {
        let Event::Message(body) = next(&mut subscription).await else {
            panic!("messages were missed");
        };
        assert!(heard.insert(body));
    }
    assert_eq!(next(&mut subscription).await, message("end"));
}
