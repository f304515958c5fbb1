//! The providers of a server, and the catalog that they make up now.
//!
//! The registry keeps each provider's last good list. To load or refresh the catalog, it:
//!
//! 1. Lists the ordinary providers, all at once. A refresh skips those whose lists cannot change.
//! 2. Lists the providers that are listed last, one by one, and tells each which names are taken.
//! 3. Checks each new list for invalid functions and for duplicates. On a refresh, a provider whose
//!    list has an error keeps its previous list.
//! 4. Builds a new [`Catalog`] from all the lists and swaps it in. Running calls keep the old one.
//!
//! Only one refresh runs at a time, and at most one more is queued behind it. Everyone who asks for
//! a refresh meanwhile shares the queued one, since it has not yet read anything.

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
    endpoint::{Endpoint, ToolFilter},
    provider::{DynProvider, ServerConfig, stop_provider},
    provider_list::ProviderList,
    reserved::{ReservedName, ReservedNames},
    snapshot::{Catalog, CatalogChange, differences},
};
use crate::{
    api::{ChangeSink, Notifier, RefreshError, ToolError},
    platform::spawn,
    util::{catch_panic, lock},
};

/// Lists a server's providers, and holds the current [`Catalog`].
pub struct Registry {
    pub config: Arc<ServerConfig>,
    pub notifier: Notifier,
    providers: Vec<Arc<dyn DynProvider>>,
    filters: Vec<ToolFilter>,
    /// Each provider's last good list. A refresh holds this lock, so that only one runs at a time.
    lists: tokio::sync::Mutex<Vec<ProviderList>>,
    current: Mutex<Arc<Catalog>>,
    /// The callback that is told of each change that begins in this process.
    listener: OnceLock<Box<dyn Fn(CatalogChange) + Send + Sync>>,
    /// Whether a refresh that another replica has caused is waiting for `lists`.
    is_replica_refresh_queued: AtomicBool,
    /// The refresh that is waiting for `lists`. Whoever asks for one meanwhile shares it.
    next_refresh: Mutex<Option<SharedRefresh>>,
    /// Set at shutdown, which abandons a running refresh.
    stopped: SetOnce<()>,
}

/// A refresh whose result several callers can await.
type SharedRefresh = Shared<BoxFuture<'static, Result<(), RefreshError>>>;

/// What went wrong when the providers were listed.
#[derive(Default)]
pub struct ListProblems {
    /// The name and error of each provider that needs a domain which has not been started.
    pub absent: Vec<(String, String)>,
    /// The name and error of each provider that failed, panicked or timed out.
    pub failed: Vec<(String, String)>,
    /// The errors in the other providers' lists.
    pub invalid: Vec<String>,
    /// Why those lists lack something that they should have.
    pub incomplete: Vec<String>,
}

impl ListProblems {
    /// The problems that stop startup. An absent provider is only left out.
    pub fn into_errors(self) -> Vec<String> {
        let failed = self.failed.into_iter().map(|(_, why)| why);
        failed.chain(self.invalid).collect()
    }
}

impl Registry {
    /// Makes a registry whose catalog is empty until it is [loaded](Self::load).
    pub fn new(
        providers: Vec<Arc<dyn DynProvider>>,
        filters: Vec<ToolFilter>,
        config: ServerConfig,
    ) -> Arc<Self> {
        let empty_list = |provider: &Arc<dyn DynProvider>| ProviderList {
            changes: provider.changes(),
            ..ProviderList::default()
        };
        let lists: Vec<_> = providers.iter().map(empty_list).collect();
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            current: Mutex::new(Arc::new(Catalog::new(&lists, &config, &filters))),
            config: Arc::new(config),
            notifier: Notifier::new(this.clone()),
            lists: lists.into(),
            listener: OnceLock::new(),
            is_replica_refresh_queued: AtomicBool::new(false),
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

    /// The endpoint that serves every domain.
    pub fn everything(&self) -> Arc<Endpoint> {
        lock(&self.current).everything.clone()
    }

    /// Lists every provider, for the first time.
    pub async fn load(&self) -> ListProblems {
        self.list(&mut self.lists.lock().await, true).await
    }

    /// Sets the callback that is told of each change that begins in this process.
    pub fn on_change(&self, listener: impl Fn(CatalogChange) + Send + Sync + 'static) {
        let _ = self.listener.set(Box::new(listener));
    }

    /// Refreshes because another replica has done so. Returns `None` if such a refresh is queued
    /// already, since that one will see the change.
    pub async fn refresh_after_replica(&self) -> Option<CatalogChange> {
        if self.is_replica_refresh_queued.swap(true, SeqCst) {
            return None;
        }
        let mut lists = self.lists.lock().await;
        self.is_replica_refresh_queued.store(false, SeqCst);
        Some(self.relist(&mut lists).await.0)
    }

    async fn run_queued_refresh(&self) -> Result<(), RefreshError> {
        let mut lists = self.lists.lock().await;
        *lock(&self.next_refresh) = None;
        let (change, result) = self.relist(&mut lists).await;
        drop(lists);
        self.announce(change);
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

    fn announce(&self, change: CatalogChange) {
        if let Some(listener) = self.listener.get() {
            listener(change);
        }
    }

    async fn list(&self, lists: &mut [ProviderList], is_startup: bool) -> ListProblems {
        let mut list_problems = ListProblems::default();
        let due = (0..lists.len()).filter(|&index| is_startup || lists[index].changes);
        let (last, first): (Vec<_>, Vec<_>) =
            due.partition(|&index| self.providers[index].is_listed_last());
        for group in [&*first].into_iter().chain(last.chunks(1)) {
            self.list_together(group, lists, is_startup, &mut list_problems)
                .await;
        }
        let catalog = Arc::new(Catalog::new(lists, &self.config, &self.filters));
        let before = std::mem::replace(&mut *lock(&self.current), catalog);
        for endpoint in before.domains.iter().chain([&before.everything]) {
            let _ = endpoint.is_replaced.set(());
        }
        list_problems
    }

    /// Lists the providers at these indices, all at once.
    async fn list_together(
        &self,
        indices: &[usize],
        lists: &mut [ProviderList],
        is_startup: bool,
        list_problems: &mut ListProblems,
    ) {
        let asked = join_all(indices.iter().map(|&index| {
            let provider = &*self.providers[index];
            let before = &lists[index];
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
                    // A provider that is listed last, and is about to be listed again, will give up
                    // any name that this one takes. Its old list is therefore not checked for
                    // duplicates.
                    let will_yield =
                        |other| !is_last(index) && is_last(other) && lists[other].changes;
                    let others = (0..lists.len()).filter(|&it| it != index && !will_yield(it));
                    let others: Vec<_> = others.map(|other| &lists[other]).collect();
                    let mut problems = listed.duplicates(&others, &self.config.hooks.built_in);
                    problems.append(&mut listed.problems);
                    // At startup an error stops the server anyway, and keeping the list lets later
                    // checks report what else is wrong.
                    let is_usable = problems.is_empty() || is_startup;
                    list_problems.invalid.extend(problems);
                    list_problems.incomplete.append(&mut listed.incomplete);
                    if is_usable {
                        lists[index] = listed;
                        continue;
                    }
                }
                Err(error) => {
                    let why = format!("the provider `{name}` could not be listed: {error:?}");
                    let why = self.config.redactor.redact(why);
                    if error.is_absent() {
                        list_problems.absent.push((name, why));
                    } else {
                        list_problems.failed.push((name, why));
                    }
                }
            }
            // The provider keeps its last good list, without the names that others have taken
            // since.
            if is_last(index) {
                let mut taken = self.taken_by_others(lists, index);
                lists[index]
                    .functions
                    .retain(|it| taken.try_insert(it).is_ok());
            }
        }
    }

    fn taken_by_others(&self, lists: &[ProviderList], index: usize) -> ReservedNames {
        let others = lists[..index].iter().chain(&lists[index + 1..]);
        let mut taken = ProviderList::reserved_by(others);
        for tool in &self.config.hooks.built_in {
            taken.insert(&ReservedName::of(&tool.definition.spec), None);
        }
        taken
    }

    /// Runs each provider's check of this domain.
    pub async fn check(&self, domain: &str) -> Result<(), ToolError> {
        for provider in &self.providers {
            catch_panic(provider.check(domain)).await??;
        }
        Ok(())
    }

    pub fn metrics(&self) -> String {
        self.providers.iter().map(|it| it.metrics()).collect()
    }

    /// Stops the providers in reverse order, since a later one may use the domains of the first.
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
        let refresh = async move { registry.run_queued_refresh().await };
        // The refresh runs on its own task, so that it finishes even if the caller is cancelled.
        let interrupted = |_| Err(RefreshError(vec!["the refresh was interrupted".to_owned()]));
        let start = || spawn(refresh.boxed()).map(move |ended| ended.unwrap_or_else(interrupted));
        let mut next = lock(&self.next_refresh);
        // In a Worker, the host can end the task of a queued refresh. Such a refresh is replaced.
        next.take_if(|waiting| waiting.clone().now_or_never().is_some());
        (next.get_or_insert_with(|| start().boxed().shared()).clone()).boxed()
    }

    fn resource_updated(&self, uri: &str, owner: Option<&str>) {
        self.announce(CatalogChange::ResourceUpdated {
            uri: uri.to_owned(),
            owner: owner.map(str::to_owned),
        });
    }
}
