//! The [`FromCall`](super::FromCall) values of one call.

use std::{
    any::{Any, TypeId},
    sync::{Arc, Mutex, MutexGuard},
};

use tokio::sync::OnceCell;

use crate::api::error::ToolError;

/// One type's value, or the refusal that it gave.
pub(super) type Slot = Arc<OnceCell<Result<Arc<dyn Any + Send + Sync>, ToolError>>>;

#[derive(Default)]
pub struct FromCallCache(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    by_type: Vec<(TypeId, Slot)>,
    is_released: bool,
}

impl FromCallCache {
    pub(super) fn slot_of(&self, wanted: TypeId) -> Slot {
        let mut slots = self.slots();
        if let Some((_, slot)) = slots.by_type.iter().find(|(id, _)| *id == wanted) {
            return slot.clone();
        }
        let slot = Slot::default();
        if !slots.is_released {
            slots.by_type.push((wanted, slot.clone()));
        }
        slot
    }

    /// Lets go of the values when the call ends. One may hold a connection, or the context itself,
    /// which would otherwise keep both alive for good.
    pub fn release(&self) {
        let mut slots = self.slots();
        slots.is_released = true;
        let values = std::mem::take(&mut slots.by_type);
        drop(slots);
        drop(values);
    }

    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.0.lock().expect("no code panics under this lock")
    }
}
