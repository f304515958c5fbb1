//! A store on a small disk. `.ci/checks/store` mounts one at `STORE_TEST_SMALL_DISK`.

use std::{env, time::Duration};

use tokio::time::sleep;
use toolrack::store::{Limit, Limits, Put, Write};

use super::database::*;

#[tokio::test]
#[ignore = "needs a small disk"]
async fn a_store_that_has_filled_its_disk_recovers_once_records_expire() {
    const TTL: Duration = Duration::from_secs(5);
    let disk = env::var("STORE_TEST_SMALL_DISK").unwrap();
    let store = open(&format!("sqlite://{disk}/store.db"), "test");
    let limits = Limits {
        total_bytes: 1 << 40,
        ..Limits::NONE
    };
    for size in [20_000, 1_000_000, 20_000] {
        let put = async |n| {
            let write = Write::new("", TTL).attach(vec![7; size]).limits(limits);
            store
                .put(&key(&size.to_string(), n), None, write)
                .await
                .unwrap()
        };
        let mut count = 0;
        while put(count).await != Put::Full(Limit::Disk) {
            count += 1;
        }
        assert!(count * size > 2_000_000, "only {count} of {size} bytes fit");
        sleep(TTL).await;
    }
}
