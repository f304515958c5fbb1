//! The structs of the domains that a server has started.

use std::{
    any::{Any, type_name},
    collections::BTreeSet,
    sync::Arc,
};

use foldhash::HashMap;

use super::domain::Domain;

/// A domain's struct, with its type erased.
pub type DomainState = dyn Any + Send + Sync;

/// The domains' structs that `Builder::state` has been given.
#[derive(Default)]
pub struct ProvidedStates {
    pub(crate) by_domain: HashMap<&'static str, Arc<DomainState>>,
    /// The name of each type that was given more than once.
    pub(crate) repeated: BTreeSet<&'static str>,
}

impl ProvidedStates {
    pub fn insert<D: Domain>(&mut self, state: D) {
        if self.by_domain.insert(D::NAME, Arc::new(state)).is_some() {
            self.repeated.insert(type_name::<D>());
        }
    }
}

/// Each started domain's struct, or why it is disabled, by the domain's name.
#[derive(Clone, Default)]
pub struct DomainStates(pub HashMap<&'static str, Result<Arc<DomainState>, String>>);

impl DomainStates {
    pub fn of(&self, domain: &str) -> Result<&Arc<DomainState>, String> {
        match self.0.get(domain) {
            Some(Ok(state)) => Ok(state),
            Some(Err(why)) => Err(format!("The domain `{domain}` is disabled. {why}")),
            None => Err(format!(
                "The domain `{domain}` has not been started; name it in --domains."
            )),
        }
    }

    pub fn why_disabled(&self, domain: &str) -> Option<&String> {
        self.0.get(domain)?.as_ref().err()
    }

    pub fn find<D: Domain>(&self) -> Result<Arc<D>, String> {
        let state = self.of(D::NAME)?.clone();
        Ok(state.downcast().expect("a domain's name is unique"))
    }

    #[track_caller]
    pub fn get<D: Domain>(&self) -> Arc<D> {
        match self.find() {
            Ok(state) => state,
            Err(why) => panic!("{why}"),
        }
    }
}
