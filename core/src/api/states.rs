//! The structs of the domains that a server has started.

use std::{
    any::{Any, TypeId, type_name},
    collections::BTreeSet,
    sync::Arc,
};

use foldhash::HashMap;

use super::{
    domain::{Domain, DomainId},
    mount::Mount,
};

/// A domain's struct, with its type erased.
pub type DomainState = dyn Any + Send + Sync;

/// The domains' structs that `Builder::state` and `Builder::mount` have been given.
#[derive(Default)]
pub struct ProvidedStates {
    pub(crate) by_type: HashMap<TypeId, Arc<DomainState>>,
    /// The name of each type that was given more than once.
    pub(crate) repeated: BTreeSet<&'static str>,
    /// The name, domain and struct of each mount.
    pub(crate) mounts: Vec<(String, DomainId, Arc<DomainState>)>,
}

impl ProvidedStates {
    pub fn insert<D: Domain>(&mut self, state: D) {
        let earlier = self.by_type.insert(TypeId::of::<D>(), Arc::new(state));
        if earlier.is_some() {
            self.repeated.insert(type_name::<D>());
        }
    }

    pub fn mount<D: Domain>(&mut self, name: String, state: D) {
        self.mounts.push((name, D::DOMAIN_ID, Arc::new(state)));
    }
}

/// What became of each domain at startup.
#[derive(Clone, Default)]
pub struct DomainStates {
    /// Each domain's own struct, or why it has none. A mount's struct is not among them.
    pub(crate) by_type: HashMap<TypeId, Result<Arc<DomainState>, String>>,
    /// The mounts that are served, by name.
    pub(crate) mounts: HashMap<String, Arc<Mount>>,
    /// The reason why each disabled domain is, by the name under which it is served.
    pub(crate) disabled: HashMap<String, String>,
}

impl DomainStates {
    pub fn insert<D: Domain>(&mut self, state: D) {
        self.by_type.insert(TypeId::of::<D>(), Ok(Arc::new(state)));
    }

    pub fn why_disabled(&self, domain: &str) -> Option<&String> {
        self.disabled.get(domain)
    }

    /// The struct of the mount with this name, if that is served and is a `D`.
    pub fn mounted<D: Domain>(&self, name: &str) -> Option<Arc<D>> {
        self.mounts.get(name)?.state()
    }

    pub fn find<D: Domain>(&self) -> Result<Arc<D>, String> {
        let state = self.by_type.get(&TypeId::of::<D>()).cloned();
        let state = state.unwrap_or_else(|| Err(not_started(D::NAME)))?;
        Ok(state.downcast().expect("stored under its own type"))
    }

    #[track_caller]
    pub fn get<D: Domain>(&self) -> Arc<D> {
        match self.find() {
            Ok(state) => state,
            Err(why) => panic!("{why}"),
        }
    }
}

/// Why a domain that is not selected has no struct.
pub(crate) fn not_started(domain: &str) -> String {
    format!("The domain `{domain}` has not been started; name it in --domains.")
}
