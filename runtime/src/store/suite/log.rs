//! The ordered log. A store that has none passes these.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::{join, join_all};

use super::helpers::{LONG, Replica};
use crate::{
    platform::sleep,
    store::{LogLimits, LogPage, LogQuery, Store},
};

async fn append(store: &Arc<dyn Store>, topic: u8, body: &[u8], max_bytes: u64) -> u64 {
    let limits = LogLimits {
        ttl: LONG,
        max_bytes,
    };
    let log = store.log().unwrap();
    log.append([topic; 32], body.into(), limits).await.unwrap()
}

fn query(topics: &[u8], after: u64) -> LogQuery {
    LogQuery {
        topics: topics.iter().map(|topic| [*topic; 32]).collect(),
        after,
        max_entries: 1000,
        max_bytes: u64::MAX,
    }
}

async fn read(store: &Arc<dyn Store>, query: LogQuery) -> LogPage {
    let log = store.log().unwrap();
    match log.read(&query).await {
        Ok(page) => page,
        // A first read waits for the database's set-up, behind any writers on a slow disk.
        Err(_) => log.read(&query).await.unwrap(),
    }
}

fn positions(page: &LogPage) -> Vec<u64> {
    page.entries.iter().map(|entry| entry.position).collect()
}

pub(super) async fn entries_are_read_in_order_by_topic_and_in_pages(replica: Replica<'_>) {
    let (a, b) = (replica(), replica());
    if a.log().is_none() {
        return;
    }
    let empty = read(&b, query(&[1], 0)).await;
    assert_eq!((empty.last, empty.head, empty.entries.len()), (0, 0, 0));

    let bodies = [vec![], vec![0, 255], vec![7; 100_000], b"last".to_vec()];
    let mut at = Vec::new();
    for (topic, body) in [1, 2, 1, 3].into_iter().zip(&bodies) {
        at.push(append(&a, topic, body, u64::MAX).await);
    }
    assert!(at[0] >= empty.now && at.is_sorted_by(|a, b| a < b));
    let all = read(&b, query(&[], 0)).await;
    assert_eq!(positions(&all), at);
    assert!(all.entries.iter().map(|it| &*it.body).eq(&bodies));
    assert_eq!(all.entries[3].topic, [3; 32]);
    assert_eq!(all.log_id, empty.log_id);

    let some = read(&b, query(&[2, 1, 9], at[0])).await;
    assert_eq!(positions(&some), at[1..3]);
    assert_eq!((some.last, some.head, some.dropped), (at[2], at[3], 0));
    assert!(!some.has_more());
    for (max_entries, max_bytes, count) in [(2, u64::MAX, 2), (9, 1, 1), (9, 1000, 3)] {
        for topics in [&[][..], &[1, 2, 3]] {
            let limited = LogQuery {
                max_entries,
                max_bytes,
                ..query(topics, 0)
            };
            let page = read(&b, limited).await;
            assert_eq!(positions(&page), at[..count]);
            assert!(page.has_more());
        }
    }
    assert!(read(&b, query(&[], u64::MAX)).await.entries.is_empty());
}

pub(super) async fn a_reader_skips_no_entry_of_racing_writers(replica: Replica<'_>) {
    let (stores, reader) = ([replica(), replica()], replica());
    if reader.log().is_none() {
        return;
    }
    let write = async |writer: u8| {
        for n in 0..25 {
            let store = &stores[usize::from(writer % 2)];
            append(store, writer % 3, &[writer, n], u64::MAX).await;
        }
    };
    let writers = async {
        join_all((0..8).map(write)).await;
        append(&stores[0], 0, b"end", u64::MAX).await;
    };
    let follow = async {
        let mut seen = BTreeSet::new();
        let mut after = 0;
        while !seen.contains(&b"end"[..]) {
            for entry in read(&reader, query(&[0, 1, 2], after)).await.entries {
                after = entry.position;
                assert!(seen.insert(entry.body));
            }
            sleep(std::time::Duration::from_millis(1)).await;
        }
        seen.len()
    };
    assert_eq!(join(writers, follow).await.1, 201);
}

pub(super) async fn a_large_topic_loses_only_its_own_entries(replica: Replica<'_>) {
    let store = replica();
    if store.log().is_none() {
        return;
    }
    let max_bytes = 10 * LogLimits::entry_size(&[0; 1000]);
    let quiet = append(&store, 1, b"quiet", max_bytes).await;
    let mut at = Vec::new();
    for _ in 0..30 {
        at.push(append(&store, 2, &[0; 1000], max_bytes).await);
    }
    let kept = read(&store, query(&[1], 0)).await;
    assert_eq!((positions(&kept), kept.dropped), (vec![quiet], 0));
    let greedy = read(&store, query(&[2], 0)).await;
    assert_eq!(positions(&greedy), at[21..]);
    assert_eq!(greedy.dropped, at[20]);
    assert_eq!(read(&store, query(&[], 0)).await.dropped, at[20]);
}

pub(super) async fn small_topics_lose_the_oldest_entries(replica: Replica<'_>) {
    let store = replica();
    if store.log().is_none() {
        return;
    }
    let max_bytes = 70 * LogLimits::entry_size(&[]);
    let mut at = Vec::new();
    for topic in 0..71 {
        at.push(append(&store, topic, &[], max_bytes).await);
    }
    assert_eq!(positions(&read(&store, query(&[], 0)).await), at[2..]);
    let emptied = read(&store, query(&[0], 0)).await;
    assert_eq!((emptied.last, emptied.dropped), (at[0], at[0]));
    assert!(emptied.entries.is_empty());
}
