//! Records, leases and limits.

use std::{collections::BTreeSet, time::Duration};

use crate::store::{
    Key, Lease, LeaseChange::*, Leases, Limit, Limits, Put, Record, Renewal, Usage, Write,
};
use futures_util::future::join_all;

use super::helpers::*;

pub(super) async fn a_write_needs_the_current_version(replica: Replica<'_>) {
    let (a, b, key) = (replica(), replica(), key("ann", 1));
    let first = stored(a.put(&key, None, write("one")).await);
    let second = stored(b.put(&key, Some(first), write("two")).await);
    let current = Some(Record {
        value: "two".into(),
        version: second,
        attached_bytes: 0,
        lease: None,
    });
    for stale in [None, Some(first)] {
        let put = a.put(&key, stale, write("three")).await.unwrap();
        assert_eq!(put, Put::Conflict(current.clone()));
    }
    assert!(!a.delete(&key, first).await.unwrap());
    assert_eq!(a.get(&key).await.unwrap(), current);

    assert!(a.delete(&key, second).await.unwrap());
    assert!(b.delete(&key, second).await.unwrap());
    let put = b.put(&key, Some(second), write("late")).await.unwrap();
    assert_eq!(put, Put::Conflict(None));
    let again = stored(a.put(&key, None, write("one")).await);
    assert!(again != first && again != second);
}

pub(super) async fn keys_and_values_can_be_anything(replica: Replica<'_>) {
    let store = replica();
    // The characters are scattered, so that a database cannot compress the text to fit an index.
    let scattered = (0..20_000u32).map(|n| n.wrapping_mul(2_654_435_761) % 0x11_0000);
    let long: String = scattered.filter_map(char::from_u32).collect();
    let records = [
        (key("", ""), vec![]),
        (key("ab", "c"), b"007".to_vec()),
        (key("a", "bc"), vec![0, 255]),
        (key("A", "bc"), vec![1; 2 << 20]),
        (key("\0'; --", "{now} $1\0"), b"{now}".to_vec()),
        (key(&long, &long), vec![2]),
    ];
    for (key, value) in &records {
        let write = Write::new(value.clone(), Duration::MAX).lease(Take(Duration::ZERO));
        stored(store.put(key, None, write).await);
    }
    let mut claimed = BTreeSet::new();
    for (key, record) in lapsed(&*store).await {
        assert_eq!(store.get(&key).await.unwrap().as_ref(), Some(&record));
        claimed.insert((key, record.value));
    }
    assert!(claimed == BTreeSet::from(records));
    assert_eq!(store.get(&Key::new("other", "", "")).await.unwrap(), None);
}

pub(super) async fn an_expired_record_does_not_exist(replica: Replica<'_>) {
    let (store, key) = (replica(), key("ann", 1));
    let brief = Write::new("old", SHORT).lease(Take(SHORT)).attach(*b"old");
    let version = stored(store.put(&key, None, brief).await);
    wait_past_short().await;
    assert_eq!(store.get(&key).await.unwrap(), None);
    assert_eq!(renew(&*store, &key, version, LONG).await, None);
    assert_eq!(store.leases("task").await.unwrap(), Leases::default());
    assert_eq!(store.attachments(&key, version).await.unwrap(), None);
    let put = store.put(&key, Some(version), write("new")).await.unwrap();
    assert_eq!(put, Put::Conflict(None));
    let new = write("new").lease(Keep).attach(*b"new");
    let version = stored(store.put(&key, None, new).await);
    assert_eq!(store.get(&key).await.unwrap().unwrap().lease, None);
    let attachments = store.attachments(&key, version).await.unwrap();
    assert_eq!(attachments.unwrap(), [b"new"]);
}

pub(super) async fn one_of_many_racing_writers_wins(replica: Replica<'_>) {
    let (stores, key) = ([replica(), replica()], key("ann", 1));
    let mut expected = None;
    for _ in 0..5 {
        let racers = (0..8).map(|n| stores[n % 2].put(&key, expected, write([n as u8])));
        let puts: Vec<_> = join_all(racers).await.into_iter().flatten().collect();
        let record = stores[0].get(&key).await.unwrap().unwrap();
        let mut wanted = vec![Put::Conflict(Some(record.clone())); 8];
        let (owner, total) = (261, 261);
        wanted[usize::from(record.value[0])] = Put::Stored(record.version, Usage { owner, total });
        assert_eq!(puts, wanted);
        expected = Some(record.version);
    }
}

pub(super) async fn attachments_add_up_until_a_write_drops_them(replica: Replica<'_>) {
    let (a, b, key) = (replica(), replica(), key("ann", 1));
    let large = vec![7; 2 << 20];
    let first = write("").attach(large.clone()).attach([]);
    let first = stored(a.put(&key, None, first).await);
    let second = stored(b.put(&key, Some(first), write("").attach(*b"step")).await);
    assert_eq!(a.attachments(&key, first).await.unwrap(), None);
    let attachments = a.attachments(&key, second).await.unwrap();
    assert!(attachments.unwrap() == [large, vec![], b"step".to_vec()]);
    let record = a.get(&key).await.unwrap().unwrap();
    assert_eq!(record.attached_bytes, (2 << 20) + 4 + 3 * 128);

    let result = Write {
        keeps_attachments: false,
        ..write("").attach(*b"result")
    };
    let Put::Stored(third, usage) = a.put(&key, Some(second), result).await.unwrap() else {
        panic!("not stored");
    };
    assert_eq!(usage.total, 260 + 6 + 128);
    let attachments = b.attachments(&key, third).await.unwrap();
    assert_eq!(attachments.unwrap(), [b"result"]);

    assert!(a.delete(&key, third).await.unwrap());
    let again = stored(a.put(&key, None, write("").attach(*b"new")).await);
    assert_eq!(b.attachments(&key, again).await.unwrap().unwrap(), [b"new"]);
}

pub(super) async fn a_lease_survives_others_writes_and_ends_on_request(replica: Replica<'_>) {
    let (a, b, key) = (replica(), replica(), key("ann", 1));
    let holder = stored(a.put(&key, None, write("working").lease(Take(SHORT))).await);
    wait_past_short().await;
    let lease = async || b.get(&key).await.unwrap().unwrap().lease;
    let held = |lapsed, note: &[u8]| {
        let note = note.to_vec();
        Some(Lease {
            holder,
            lapsed,
            note,
        })
    };
    assert_eq!(lease().await, held(true, b""));
    let renewal = |key: &Key| Renewal {
        key: key.clone(),
        holder,
        note: b"half\0way".to_vec(),
    };
    assert_eq!(
        a.renew(&[renewal(&key)], LONG).await.unwrap(),
        [Some(holder)]
    );

    let changed = stored(b.put(&key, Some(holder), write("stop").lease(Keep)).await);
    assert_eq!(lease().await, held(false, b"half\0way"));
    let leases = b.leases("task").await.unwrap();
    assert!(leases.lapsed.is_empty() && leases.any_running);
    assert_eq!(renew(&*a, &key, holder, SHORT).await, Some(changed));

    stored(a.put(&key, Some(changed), write("stopped")).await);
    wait_past_short().await;
    assert_eq!(lease().await, None);
    assert_eq!(renew(&*a, &key, holder, LONG).await, None);
    assert_eq!(b.leases("task").await.unwrap(), Leases::default());
}

pub(super) async fn a_takeover_needs_a_lapse_and_shuts_out_the_former_holder(replica: Replica<'_>) {
    let (a, b, key) = (replica(), replica(), key("ann", 1));
    let former = stored(a.put(&key, None, write("working").lease(Take(SHORT))).await);
    wait_past_short().await;
    assert_eq!(b.leases("other").await.unwrap(), Leases::default());
    assert_eq!(lapsed(&*b).await[0].0, key);

    assert_eq!(renew(&*a, &key, former, LONG).await, Some(former));
    let put = b.put(&key, Some(former), takeover()).await.unwrap();
    assert!(matches!(put, Put::Conflict(Some(record)) if record.version == former));
    renew(&*a, &key, former, SHORT).await;
    wait_past_short().await;
    let holder = stored(b.put(&key, Some(former), takeover()).await);

    assert_eq!(renew(&*a, &key, former, LONG).await, None);
    let put = a.put(&key, Some(former), write("result")).await.unwrap();
    assert!(matches!(put, Put::Conflict(Some(record)) if record.version == holder));
    assert_eq!(renew(&*b, &key, holder, LONG).await, Some(holder));
}

pub(super) async fn leases_are_renewed_together_and_lapse_latest_first(replica: Replica<'_>) {
    let store = replica();
    let mut renewals = Vec::new();
    for n in 0..30 {
        let key = key("ann", n);
        let holder = stored(store.put(&key, None, write("").lease(Take(SHORT))).await);
        let note = Vec::new();
        renewals.push(Renewal { key, holder, note });
        if n < 2 {
            wait_past_short().await;
        }
    }
    let erased = &renewals[10];
    assert!(store.delete(&erased.key, erased.holder).await.unwrap());
    let mut wanted: Vec<_> = renewals.iter().map(|it| Some(it.holder)).collect();
    wanted[10] = None;
    assert_eq!(
        store.renew(&renewals[2..], LONG).await.unwrap(),
        wanted[2..]
    );
    let keys: Vec<_> = lapsed(&*store).await.into_iter().map(|it| it.0).collect();
    assert_eq!(keys, [key("ann", 1), key("ann", 0)]);
}

pub(super) async fn leases_are_bounded_and_never_leak(replica: Replica<'_>) {
    let store = replica();
    let limits = Limits {
        owner_leases: 1,
        total_leases: 2,
        ..Limits::NONE
    };
    let running = || write("").lease(Take(LONG)).limits(limits);
    let start = async |owner, id: u8| store.put(&key(owner, id), None, running()).await;

    let uncounted = Write {
        is_counted: false,
        ..running()
    };
    stored(store.put(&key("ann", 8), None, uncounted.clone()).await);
    let ann = stored(start("ann", 1).await);
    stored(store.put(&key("ann", 9), None, uncounted).await);
    assert_eq!(
        start("ann", 2).await.unwrap(),
        Put::Full(Limit::OwnerLeases)
    );
    assert_eq!(store.get(&key("ann", 2)).await.unwrap(), None);
    let bob = stored(start("bob", 1).await);
    assert_eq!(start("cy", 1).await.unwrap(), Put::Full(Limit::TotalLeases));
    assert!(matches!(start("bob", 1).await, Ok(Put::Conflict(Some(_)))));
    let bob = stored(store.put(&key("bob", 1), Some(bob), running()).await);
    stored(
        store
            .put(&Key::new("other", "ann", ""), None, running())
            .await,
    );

    // A lease stops counting when it lapses, when its record expires, and when it is ended.
    renew(&*store, &key("ann", 1), ann, SHORT).await;
    let brief = Write::new("", SHORT).lease(Keep);
    stored(store.put(&key("bob", 1), Some(bob), brief).await);
    wait_past_short().await;
    stored(start("ann", 2).await);
    let cy = stored(start("cy", 1).await);
    stored(store.put(&key("cy", 1), Some(cy), write("done")).await);
    stored(start("cy", 2).await);
}

pub(super) async fn bytes_are_bounded_and_never_leak(replica: Replica<'_>) {
    let store = replica();
    let limits = Limits {
        owner_bytes: 1000,
        total_bytes: 1500,
        ..Limits::NONE
    };
    // Each key here counts as 260 bytes.
    let sized = |size: usize| write(vec![0; size - 260]).limits(limits);
    let put = async |owner, id: u8, expected, size| {
        store.put(&key(owner, id), expected, sized(size)).await
    };
    let (owner, total) = (Put::Full(Limit::OwnerBytes), Put::Full(Limit::TotalBytes));

    assert_eq!(put("ann", 1, None, 1001).await.unwrap(), owner);
    let ann = stored(put("ann", 1, None, 1000).await);
    assert_eq!(put("ann", 1, Some(ann), 1001).await.unwrap(), owner);
    assert_eq!(put("bob", 1, None, 501).await.unwrap(), total);
    let bob = stored(put("bob", 1, None, 500).await);

    // A record that is over the limit can still shrink.
    let large = sized(3000).limits(Limits::NONE);
    let ann = stored(store.put(&key("ann", 1), Some(ann), large).await);
    let ann = stored(put("ann", 1, Some(ann), 2000).await);

    assert!(store.delete(&key("ann", 1), ann).await.unwrap());
    let brief = Write::new([0; 700], SHORT);
    stored(store.put(&key("bob", 1), Some(bob), brief).await);
    wait_past_short().await;
    stored(put("bob", 2, None, 1000).await);
    stored(put("ann", 2, None, 500).await);
    assert_eq!(put("cyd", 1, None, 260).await.unwrap(), total);
}

pub(super) async fn racing_writers_fill_the_leases_exactly(replica: Replica<'_>) {
    let stores = [replica(), replica()];
    let limits = Limits {
        total_leases: 5,
        ..Limits::NONE
    };
    let start = async |n: usize| {
        let write = write("").lease(Take(LONG)).limits(limits);
        stores[n % 2]
            .put(&key(&n.to_string(), ""), None, write)
            .await
            .unwrap()
    };
    let mut puts = join_all((10..30).map(start)).await;
    puts.retain(|put| !matches!(put, Put::Full(_)));
    assert_eq!(puts.len(), 5);

    // No racer's bytes are lost from the sum.
    let last = stores[0].put(&key("", ""), None, write("")).await.unwrap();
    assert!(matches!(last, Put::Stored(_, usage) if usage.total == 5 * 258 + 256));
}
