//! The providers of a server, and the catalog that they make up now.

use std::sync::{
    Arc, Mutex, OnceLock, Weak,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use tokio::sync::SetOnce;

use super::{
    change::{CatalogChange, differences},
    endpoint::{Endpoint, ToolFilter},
    listed::{ListError, ProviderList},
    provider::{DynProvider, ServerConfig, stop_provider},
    reserved::ReservedNames,
    snapshot::Catalog,
};
use crate::{
    api::{ChangeSink, Notifier, RefreshError},
    platform::spawn,
    util::lock,
};

pub struct Registry {
    pub config: Arc<ServerConfig>,
    pub notifier: Notifier,
    providers: Vec<Arc<dyn DynProvider>>,
    filters: Vec<ToolFilter>,
    /// Each provider's last good list. Holding the lock makes refreshes take turns.
    lists: tokio::sync::Mutex<Vec<ProviderList>>,
    current: Mutex<Arc<Catalog>>,
    /// Is told of each change that begins in this process.
    watcher: OnceLock<Box<dyn Fn(CatalogChange) + Send + Sync>>,
    is_about_to_follow: AtomicBool,
    /// The refresh that is waiting for its turn. Whoever asks for one meanwhile shares it.
    next_refresh: Mutex<Option<Refresh>>,
    stopped: SetOnce<()>,
}

type Refresh = Shared<BoxFuture<'static, Result<(), RefreshError>>>;

/// What went wrong when the providers were listed.
#[derive(Default)]
pub struct ListProblems {
    /// By provider's name: those that need a domain that has not been started.
    pub absent: Vec<(String, String)>,
    /// By provider's name: those that could not be asked.
    pub failed: Vec<(String, String)>,
    /// The mistakes in what the others gave.
    pub invalid: Vec<String>,
}

impl ListProblems {
    pub fn into_errors(self) -> Vec<String> {
        let failed = self.failed.into_iter().map(|(_, why)| why);
        failed.chain(self.invalid).collect()
    }
}

impl Registry {
    /// It is empty until it is [filled](Self::fill).
    pub fn new(
        providers: Vec<Arc<dyn DynProvider>>,
        filters: Vec<ToolFilter>,
        config: ServerConfig,
    ) -> Arc<Self> {
        let nothing_yet = |provider: &dyn DynProvider| {
            let mut listed = ProviderList::default();
            listed.changes = provider.changes();
            listed
        };
        let lists: Vec<_> = providers
            .iter()
            .map(|provider| nothing_yet(&**provider))
            .collect();
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            current: Mutex::new(Arc::new(Catalog::new(&lists, &config, &filters))),
            config: Arc::new(config),
            notifier: Notifier(Some(this.clone())),
            lists: lists.into(),
            watcher: OnceLock::new(),
            is_about_to_follow: AtomicBool::new(false),
            next_refresh: Mutex::default(),
            stopped: SetOnce::new(),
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
    pub async fn load(&self) -> ListProblems {
        self.list(&mut self.lists.lock().await, true).await
    }

    pub fn on_change(&self, watcher: impl Fn(CatalogChange) + Send + Sync + 'static) {
        let _ = self.watcher.set(Box::new(watcher));
    }

    /// Refreshes because another replica has. One that is waiting for its turn already will do.
    pub async fn refresh_after_replica(&self) -> Option<CatalogChange> {
        if self.is_about_to_follow.swap(true, SeqCst) {
            return None;
        }
        let mut lists = self.lists.lock().await;
        self.is_about_to_follow.store(false, SeqCst);
        Some(self.relist(&mut lists).await.0)
    }

    async fn refresh_in_turn(&self) -> Result<(), RefreshError> {
        let mut lists = self.lists.lock().await;
        *lock(&self.next_refresh) = None;
        let (change, result) = self.relist(&mut lists).await;
        drop(lists);
        self.tell(change);
        result
    }

    async fn relist(
        &self,
        lists: &mut [ProviderList],
    ) -> (CatalogChange, Result<(), RefreshError>) {
        let before = self.everything();
        let problems = tokio::select! {
            biased;
            _ = self.stopped.wait() => Vec::new(),
            list_problems = self.list(lists, false) => list_problems.into_errors(),
        };
        let change = CatalogChange::Refreshed(differences(&before, &self.everything()));
        if problems.is_empty() {
            return (change, Ok(()));
        }
        let error = RefreshError(problems);
        tracing::error!(target: "toolrack", error = error.to_string(), "a provider keeps its last list");
        (change, Err(error))
    }

    fn tell(&self, change: CatalogChange) {
        if let Some(watcher) = self.watcher.get() {
            watcher(change);
        }
    }

    async fn list(&self, lists: &mut [ProviderList], is_first: bool) -> ListProblems {
        let mut list_problems = ListProblems::default();
        let due = (0..lists.len()).filter(|&index| is_first || lists[index].changes);
        let (last, first): (Vec<_>, Vec<_>) =
            due.partition(|&index| self.providers[index].is_listed_last());
        for group in [&*first].into_iter().chain(last.chunks(1)) {
            self.list_together(group, lists, is_first, &mut list_problems)
                .await;
        }
        let catalog = Arc::new(Catalog::new(lists, &self.config, &self.filters));
        let _before = std::mem::replace(&mut *lock(&self.current), catalog);
        list_problems
    }

    /// Lists the providers at these indices, all at once.
    async fn list_together(
        &self,
        indices: &[usize],
        lists: &mut [ProviderList],
        is_first: bool,
        list_problems: &mut ListProblems,
    ) {
        let asked = join_all(indices.iter().map(|&index| {
            let (provider, before) = (&*self.providers[index], &lists[index]);
            let taken = if provider.is_listed_last() {
                self.taken_by_others(lists, index)
            } else {
                ReservedNames::default()
            };
            let notifier = self.notifier.clone();
            ProviderList::of(provider, &self.config, notifier, before, taken)
                .map(move |listed| (index, listed))
        }));
        for (index, listed) in asked.await {
            let name = self.providers[index].name().to_owned();
            let is_last = |index: usize| self.providers[index].is_listed_last();
            match listed {
                Ok(mut listed) => {
                    // One that is about to be listed again gives up whatever this one takes.
                    let gives_way =
                        |other| !is_last(index) && is_last(other) && lists[other].changes;
                    let others = (0..lists.len()).filter(|&it| it != index && !gives_way(it));
                    let others = others.map(|other| &lists[other]);
                    let mut problems = listed.clashes(others, &self.config.hooks.built_in);
                    problems.append(&mut listed.problems);
                    // At startup a mistake stops the server, and the rest shows what else is wrong.
                    let is_usable = problems.is_empty() || is_first;
                    list_problems.invalid.extend(problems);
                    if is_usable {
                        lists[index] = listed;
                        continue;
                    }
                }
                Err(ListError::Absent(why)) => list_problems.absent.push((name, why)),
                Err(ListError::Failed(why)) => list_problems.failed.push((name, why)),
            }
            // It keeps its last good list, apart from what the others have taken since.
            if is_last(index) {
                let mut taken = self.taken_by_others(lists, index);
                lists[index].functions.retain(|it| taken.take(it).is_ok());
            }
        }
    }

    fn taken_by_others(&self, lists: &[ProviderList], index: usize) -> ReservedNames {
        let others = lists[..index].iter().chain(&lists[index + 1..]);
        ProviderList::taken_by(others, &self.config.hooks.built_in)
    }

    /// The last provider first, since it may use the domains of the first.
    pub async fn stop(&self) {
        let _ = self.stopped.set(());
        for provider in self.providers.iter().rev() {
            stop_provider(&**provider).await;
        }
    }
}

impl ChangeSink for Registry {
    fn refresh(self: Arc<Self>) -> BoxFuture<'static, Result<(), RefreshError>> {
        let registry = self.clone();
        let refresh = async move { registry.refresh_in_turn().await };
        // On a task of its own, or the catalog would stay stale when the caller is cancelled.
        let interrupted = |_| Err(RefreshError(vec!["the refresh was interrupted".to_owned()]));
        let start = || spawn(refresh.boxed()).map(move |ended| ended.unwrap_or_else(interrupted));
        let mut next = lock(&self.next_refresh);
        // A Worker's host can end a task that is still waiting.
        next.take_if(|waiting| waiting.clone().now_or_never().is_some());
        (next.get_or_insert_with(|| start().boxed().shared()).clone()).boxed()
    }

    fn resource_updated(&self, uri: &str) {
        self.tell(CatalogChange::ResourceUpdated(uri.to_owned()));
    }
}
