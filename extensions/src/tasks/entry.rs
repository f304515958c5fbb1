//! A record as it was last read or written, and as clients see it.

use std::time::{Duration, SystemTime};

use toolrack_core::{
    Caller,
    store::{Key, Lease, Record, StoreError, Version},
};

use super::{
    end::StoredEnd,
    format::{read, read_task},
    task::{Ending, Progress, State, Task},
    wire::TaskFields,
};

pub(super) const KIND: &str = "call";
const POLL_INTERVAL_MS: u32 = 1000;

#[derive(Clone)]
pub(super) struct TaskEntry {
    pub key: Key,
    pub task: Task,
    pub version: Version,
    pub attached_bytes: u64,
    pub lease: Option<Lease>,
    pub progress: Option<Progress>,
}

/// The key of a task's record. Anonymous callers are one owner, so only the id guards their tasks.
pub(super) fn key_of(caller: &Caller, id: &str) -> Key {
    let (slot, _) = id.split_once('-').unwrap_or((id, ""));
    Key::new(KIND, caller.owner().unwrap_or_default(), slot)
}

impl TaskEntry {
    pub fn read(key: Key, record: Record) -> Result<Self, StoreError> {
        let task = read_task(&record.value)?;
        let latest = record.lease.as_ref().and_then(|it| read(&it.note).ok());
        Ok(Self {
            progress: latest.or_else(|| task.work()?.progress.clone()),
            version: record.version,
            attached_bytes: record.attached_bytes,
            lease: record.lease,
            key,
            task,
        })
    }

    /// Whether a client would see any difference.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.version == other.version && self.progress == other.progress
    }

    fn status_message(&self) -> Option<String> {
        if let State::Ended(Ending {
            end: Some(StoredEnd::Fault(error)),
            ..
        }) = &self.task.state
        {
            return Some(error.message.clone());
        }
        let Progress {
            done,
            total,
            message,
        } = self.progress.as_ref()?;
        let count = total.map_or_else(|| done.to_string(), |total| format!("{done} of {total}"));
        Some(if message.is_empty() {
            count
        } else {
            format!("{message} ({count})")
        })
    }

    /// What the call that created it gives.
    pub fn summary(&self) -> TaskFields {
        let task = &self.task;
        let date = |ms| {
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(ms);
            humantime::format_rfc3339_millis(time).to_string()
        };
        TaskFields {
            task_id: task.id.clone(),
            status: task.status(),
            status_message: self.status_message(),
            created_at: date(task.created_ms),
            last_updated_at: date(task.updated_ms),
            ttl_ms: task.expires_ms - task.created_ms,
            poll_interval_ms: POLL_INTERVAL_MS,
            input_requests: None,
            result: None,
            error: None,
        }
    }

    /// What `tasks/get` gives, where `end` is how it has ended.
    pub fn details(&self, end: Option<&StoredEnd>) -> TaskFields {
        TaskFields {
            input_requests: self.task.questions().cloned(),
            result: end.and_then(StoredEnd::to_wire),
            error: end.and_then(StoredEnd::rpc_error),
            ..self.summary()
        }
    }
}
