//! The providers of a server, and the catalog that they make up now.

use std::sync::{Arc, Mutex, Weak};

use futures_util::future::{BoxFuture, join_all};

use super::{
    endpoint::{Endpoint, Filter},
    listed::{Listed, Unlisted},
    provider::{AnyProvider, Surroundings, stop},
    snapshot::Catalog,
};
use crate::{
    api::{Notified, Notifier, RefreshError},
    platform::lock,
};

pub(crate) struct Registry {
    pub surroundings: Arc<Surroundings>,
    pub notifier: Notifier,
    providers: Vec<Arc<dyn AnyProvider>>,
    filters: Vec<Filter>,
    /// Each provider's last good list. Holding the lock makes refreshes take turns.
    lists: tokio::sync::Mutex<Vec<Listed>>,
    current: Mutex<Arc<Catalog>>,
}

/// What went wrong when the providers were listed.
#[derive(Default)]
pub(crate) struct Shortfall {
    /// By provider's name: those that need a domain that has not been started.
    pub absent: Vec<(String, String)>,
    /// By provider's name: those that could not be asked.
    pub failed: Vec<(String, String)>,
    /// The mistakes in what the others gave.
    pub invalid: Vec<String>,
}

impl Shortfall {
    pub fn problems(self) -> Vec<String> {
        let failed = self.failed.into_iter().map(|(_, why)| why);
        failed.chain(self.invalid).collect()
    }
}

impl Registry {
    /// It is empty until it is [filled](Self::fill).
    pub fn new(
        providers: Vec<Arc<dyn AnyProvider>>,
        filters: Vec<Filter>,
        surroundings: Surroundings,
    ) -> Arc<Self> {
        let nothing_yet = |provider: &dyn AnyProvider| {
            let mut listed = Listed::default();
            listed.changes = provider.changes();
            listed
        };
        let lists: Vec<_> = providers
            .iter()
            .map(|provider| nothing_yet(&**provider))
            .collect();
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            current: Mutex::new(Arc::new(Catalog::new(&lists, &surroundings, &filters))),
            surroundings: Arc::new(surroundings),
            notifier: Notifier(Some(this.clone())),
            lists: lists.into(),
            providers,
            filters,
        })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        lock(&self.current).clone()
    }

    pub fn endpoint(&self, domain: Option<&str>) -> Option<Arc<Endpoint>> {
        lock(&self.current).endpoint(domain).cloned()
    }

    pub fn everything(&self) -> Arc<Endpoint> {
        lock(&self.current).everything.clone()
    }

    /// Lists every provider, for the first time.
    pub async fn fill(&self) -> Shortfall {
        self.list(|_| true).await
    }

    async fn list(&self, is_due: fn(&Listed) -> bool) -> Shortfall {
        let mut lists = self.lists.lock().await;
        let due = (self.providers.iter().zip(&*lists).enumerate())
            .filter(|(_, (_, before))| is_due(before));
        let asked = join_all(due.map(|(index, (provider, before))| async move {
            let notifier = self.notifier.clone();
            (
                index,
                Listed::of(&**provider, &self.surroundings, notifier, before).await,
            )
        }));
        let mut shortfall = Shortfall::default();
        for (index, listed) in asked.await {
            let name = self.providers[index].name().to_owned();
            match listed {
                Ok(listed) => {
                    let others = lists[..index].iter().chain(&lists[index + 1..]);
                    let clashes = listed.clashes(others);
                    if clashes.is_empty() {
                        lists[index] = listed;
                    }
                    shortfall.invalid.extend(clashes);
                }
                Err(Unlisted::Absent(why)) => shortfall.absent.push((name, why)),
                Err(Unlisted::Failed(why)) => shortfall.failed.push((name, why)),
                Err(Unlisted::Invalid(problems)) => shortfall.invalid.extend(problems),
            }
        }
        let catalog = Arc::new(Catalog::new(&lists, &self.surroundings, &self.filters));
        let _before = std::mem::replace(&mut *lock(&self.current), catalog);
        shortfall
    }

    /// The last provider first, since it may use the domains of the first.
    pub async fn stop(&self) {
        for provider in self.providers.iter().rev() {
            stop(&**provider).await;
        }
    }
}

impl Notified for Registry {
    fn refresh(&self) -> BoxFuture<'_, Result<(), RefreshError>> {
        Box::pin(async {
            let problems = self.list(|before| before.changes).await.problems();
            if problems.is_empty() {
                return Ok(());
            }
            let error = RefreshError(problems);
            tracing::error!(target: "toolrack", error = error.to_string(), "a provider keeps its last list");
            Err(error)
        })
    }

    fn resource_updated(&self, _uri: &str) {}
}
