//! The tests that every [`Store`](super::Store) must pass. Toolrack's own stores run them too.

pub mod helpers;
mod log;
mod messages;
mod records;

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::IntoStore;

/// Tests a store's records, leases, limits and messages, and its log if it has one.
///
/// Each test calls `setup` once. It prepares empty storage, such as a new database, and returns a
/// function that opens a store on that storage. If the store [is shared](super::Store::is_shared),
/// it is opened several times, as replicas would open it. The function is dropped when its test
/// ends, so it can own a temporary folder.
///
/// The tests wait for short leases in real time, so do not pause Tokio's clock. They do not test
/// what happens when the storage is down or restarts.
///
/// ```
/// use toolrack::store::{MemoryStore, suite};
///
/// # #[tokio::main] async fn main() {
/// suite::run(async || MemoryStore::default).await;
/// # }
/// ```
///
/// # Panics
///
/// If any test fails. All of them run first, and the message names those that failed.
pub async fn run<Open, S>(mut setup: impl AsyncFnMut() -> Open)
where
    Open: Fn() -> S,
    S: IntoStore,
{
    let mut failed = Vec::new();
    macro_rules! run_each {
        ($($module:ident::$test:ident,)*) => {$({
            let open = setup().await;
            let first = open().into_store();
            let replica = || if first.is_shared() { open().into_store() } else { first.clone() };
            let test = Box::pin($module::$test(&replica));
            if AssertUnwindSafe(test).catch_unwind().await.is_err() {
                failed.push(stringify!($test));
            }
        })*};
    }
    run_each!(
        records::a_write_needs_the_current_version,
        records::keys_and_values_can_be_anything,
        records::an_expired_record_does_not_exist,
        records::one_of_many_racing_writers_wins,
        records::attachments_add_up_until_a_write_drops_them,
        records::a_lease_survives_others_writes_and_ends_on_request,
        records::a_takeover_needs_a_lapse_and_shuts_out_the_former_holder,
        records::leases_are_renewed_together_and_lapse_latest_first,
        records::leases_are_bounded_and_never_leak,
        records::bytes_are_bounded_and_never_leak,
        records::racing_writers_fill_the_leases_exactly,
        messages::every_subscription_hears_its_topic_in_order,
        messages::a_publisher_learns_whether_anyone_listens,
        messages::racing_messages_each_arrive_once,
        log::entries_are_read_in_order_by_topic_and_in_pages,
        log::a_reader_skips_no_entry_of_racing_writers,
        log::a_large_topic_loses_only_its_own_entries,
        log::small_topics_lose_the_oldest_entries,
    );
    assert!(failed.is_empty(), "the store failed: {}", failed.join(", "));
}
