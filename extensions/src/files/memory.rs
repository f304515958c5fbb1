//! Counts what files hold in memory against the server's budget.

use std::time::Duration;

use toolrack_core::{
    Refusal,
    extension::ServerHandle,
    platform::{Instant, sleep},
    util::random,
};

use super::{error::FileError, format::Id};

/// Calls that each hold one file and wait for another would otherwise wait for each other to the end.
const WAIT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RETRY_DELAY_MILLIS: u64 = 40;

pub(super) type Reservation = Box<dyn Send + Sync>;

/// Waits for room. The budget has no queue, so this asks again and again. An owner's files have a share
/// of their own, so that transfers do not use up the share of that owner's requests.
pub(super) async fn reserve(
    server: &ServerHandle,
    owner: &Id,
    bytes: u64,
) -> Result<Reservation, FileError> {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        match server.reserve_memory(owner.as_str(), bytes.try_into().unwrap_or(usize::MAX)) {
            Ok(reservation) => return Ok(Box::new(reservation)),
            Err(error) if error.refusal == Some(Refusal::TooLarge) => {
                return Err(FileError::OverBudget(bytes));
            }
            Err(_) if Instant::now() >= deadline => return Err(FileError::Busy),
            Err(_) => sleep(Duration::from_millis(1 + random() % MAX_RETRY_DELAY_MILLIS)).await,
        }
    }
}
