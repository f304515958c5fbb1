//! The [`FromCall`](super::FromCall) values of one call.

use std::{
    any::{Any, TypeId},
    sync::{Arc, Mutex, MutexGuard},
};

use tokio::sync::OnceCell;

use crate::api::error::Expected;

/// One type's value, or the refusal that it gave.
pub(super) type Place = Arc<OnceCell<Result<Arc<dyn Any + Send + Sync>, Expected>>>;

#[derive(Default)]
pub(crate) struct Built(Mutex<Places>);

#[derive(Default)]
struct Places {
    by_type: Vec<(TypeId, Place)>,
    is_released: bool,
}

impl Built {
    pub(super) fn place_of(&self, wanted: TypeId) -> Place {
        let mut places = self.places();
        if let Some((_, place)) = places.by_type.iter().find(|(id, _)| *id == wanted) {
            return place.clone();
        }
        let place = Place::default();
        if !places.is_released {
            places.by_type.push((wanted, place.clone()));
        }
        place
    }

    /// Lets go of the values when the call ends. One may hold a connection, or the context itself,
    /// which would otherwise keep both alive for good.
    pub fn release(&self) {
        let mut places = self.places();
        places.is_released = true;
        let values = std::mem::take(&mut places.by_type);
        drop(places);
        drop(values);
    }

    fn places(&self) -> MutexGuard<'_, Places> {
        self.0.lock().expect("no code panics under this lock")
    }
}
