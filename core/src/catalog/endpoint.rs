//! What one route offers, and to whom.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
use serde_json::{Map, Value, json};
use tokio::sync::SetOnce;
use toolrack_schema::nearest;

use super::{
    function::Function,
    spec::{Primitive, Spec},
};
use crate::{
    api::{Caller, ResourceLink},
    util::excerpt,
    wire::{Revision, RpcError, params::ListKind},
};

/// Whether a caller may know of a tool.
pub type ToolFilter = Arc<dyn Fn(&Spec, &Caller) -> bool + Send + Sync>;

/// What one route offers: the functions of one domain, or of all of them. It never changes, since a
/// refresh makes a new one.
pub struct Endpoint {
    /// Its domain, or `None` if it serves every domain.
    pub domain: Option<String>,
    /// What its clients are told about it.
    pub instructions: String,
    /// Whether anonymous callers may use it.
    pub is_public: bool,
    /// Whether a refresh may change its lists.
    pub changes: bool,
    /// A tool is in `tools/list` only if each of these is true of it.
    pub(super) list_filters: Vec<fn(&Spec) -> bool>,
    /// Its functions in name order, including the disabled ones.
    pub functions: Vec<Arc<Function>>,
    /// The resources without a URI of their own, in the order in which they were added.
    pub per_caller: Vec<Arc<Function>>,
    /// Its resources in the order in which a URI is matched: by rank, then the most specific first.
    resources: Vec<Arc<Function>>,
    filters: Vec<ToolFilter>,
    /// Its functions by name, indexed by [`Primitive`].
    by_name: [HashMap<String, Arc<Function>>; 4],
    /// One function for each access rule in use. A caller who may use all of these may use
    /// everything.
    access_samples: Vec<Arc<Function>>,
    /// The JSON of each [`ListKind`] for a caller who may see all of it, without and with output
    /// schemas.
    cached_lists: [[OnceLock<String>; 2]; 4],
    pub(super) is_replaced: SetOnce<()>,
}

impl Endpoint {
    pub(super) fn new(
        domain: Option<String>,
        mut functions: Vec<Arc<Function>>,
        filters: &[ToolFilter],
    ) -> Self {
        let per_caller = functions.extract_if(.., |function| function.per_caller.is_some());
        let per_caller = per_caller.collect();
        functions.sort_by(|a, b| (a.name(), a.primitive).cmp(&(b.name(), b.primitive)));
        let mut resources = functions.clone();
        resources.retain(|function| function.location.is_some());
        resources.sort_by_key(|resource| {
            let location = resource.location.as_ref();
            (resource.rank, location.map(|at| at.template.generality()))
        });
        let mut by_name: [HashMap<_, _>; 4] = Default::default();
        let mut access_samples = HashMap::default();
        for function in &functions {
            by_name[function.primitive as usize]
                .insert(function.name().to_owned(), function.clone());
            access_samples.insert((function.is_public, function.scope()), function);
        }
        let access_samples = access_samples.into_values().cloned().collect();
        Self {
            by_name,
            access_samples,
            cached_lists: Default::default(),
            is_replaced: SetOnce::new(),
            domain,
            instructions: String::new(),
            is_public: false,
            changes: false,
            list_filters: Vec::new(),
            functions,
            per_caller,
            resources,
            filters: filters.to_vec(),
        }
    }

    /// Its domain, or an empty string if it serves every domain.
    pub fn name(&self) -> &str {
        self.domain.as_deref().unwrap_or_default()
    }

    /// Its tools, prompts or resources, in name order.
    pub fn all(&self, primitive: Primitive) -> impl Iterator<Item = &Arc<Function>> {
        self.functions
            .iter()
            .filter(move |function| function.primitive == primitive)
    }

    /// The scopes that its functions are marked with.
    pub fn scopes(&self) -> BTreeSet<&str> {
        self.functions.iter().filter_map(|it| it.scope()).collect()
    }

    /// The function of this kind and name, without regard to who may use it.
    pub fn find(&self, primitive: Primitive, name: &str) -> Option<&Arc<Function>> {
        self.by_name.get(primitive as usize)?.get(name)
    }

    /// The function of this kind and name, if the caller may use it.
    pub(crate) fn find_for(
        &self,
        primitive: Primitive,
        name: &str,
        caller: &Caller,
    ) -> Result<&Arc<Function>, RpcError> {
        let found = self.find(primitive, name);
        let function = found
            .filter(|function| !self.is_filtered_out(function, caller))
            .ok_or_else(|| RpcError::unknown_name(self.unknown(primitive, name, caller)))?;
        function.authorise(caller)?;
        Ok(function)
    }

    /// Says that there is no such tool, and suggests the nearest one that the caller may use.
    pub fn unknown_tool(&self, name: &str, caller: &Caller) -> String {
        self.unknown(Primitive::Tool, name, caller)
    }

    fn unknown(&self, primitive: Primitive, name: &str, caller: &Caller) -> String {
        let shown = self
            .all(primitive)
            .filter(|it| it.is_offered() && self.is_visible_to(it, caller));
        let guess = nearest(name, shown.map(|function| function.name()));
        let guess = guess.map_or(String::new(), |guess| format!(" Did you mean `{guess}`?"));
        format!("Unknown {} `{}`.{guess}", primitive.noun(), excerpt(name))
    }

    /// The resource that `uri` names, with the values of its variables.
    pub(crate) fn find_uri(&self, uri: &str) -> Option<(&Arc<Function>, Map<String, Value>)> {
        self.resources.iter().find_map(|resource| {
            let template = &resource.location.as_ref()?.template;
            Some((resource, template.variables_of(uri)?))
        })
    }

    /// What serves `uri` for this caller, if [`find_uri`](Self::find_uri) finds nothing.
    pub(crate) fn find_callers_uri(&self, uri: &str, caller: &Caller) -> Option<&Arc<Function>> {
        self.per_caller.iter().find(|function| {
            self.is_visible_to(function, caller)
                && function.per_caller.iter().any(|it| it.has(caller, uri))
        })
    }

    /// The caller's own resources, without those that are listed already or that another domain
    /// would answer for.
    fn callers_resources(&self, caller: &Caller) -> Vec<ResourceLink> {
        let mut links = Vec::new();
        for function in &self.per_caller {
            if !function.is_enabled() || !self.is_visible_to(function, caller) {
                continue;
            }
            let is_own = |link: &ResourceLink| match self.find_uri(&link.uri) {
                Some((other, _)) => other.is_template() && other.domain == function.domain,
                None => (self.find_callers_uri(&link.uri, caller))
                    .is_some_and(|first| Arc::ptr_eq(first, function)),
            };
            let listed = function.per_caller.iter().flat_map(|it| it.list(caller));
            links.extend(listed.filter(is_own));
        }
        links
    }

    /// Whether there can be anything for a client to listen for.
    pub(crate) fn has_changes(&self) -> bool {
        self.changes || self.resources.iter().any(|it| it.sends_updates())
    }

    /// Whether a filter makes the function unknown to this caller.
    pub fn is_filtered_out(&self, function: &Function, caller: &Caller) -> bool {
        function.primitive == Primitive::Tool
            && !function.is_built_in()
            && !self.filters.iter().all(|filter| filter(function, caller))
    }

    /// Whether the caller may call the function. Only such a caller may learn that it exists.
    pub fn is_visible_to(&self, function: &Function, caller: &Caller) -> bool {
        function.allows(caller) && !self.is_filtered_out(function, caller)
    }

    /// The enabled functions that belong in a list, without regard to who may see them.
    #[doc(hidden)]
    pub fn list(&self, list: ListKind) -> impl Iterator<Item = &Arc<Function>> {
        let is_listed = move |function: &&Arc<Function>| {
            list_of(function) == Some(list) && function.is_offered()
        };
        self.functions.iter().filter(is_listed)
    }

    /// The items of a list as this caller gets them, with commas between them.
    pub(crate) fn items(
        &self,
        list: ListKind,
        revision: Revision,
        caller: &Caller,
    ) -> Cow<'_, str> {
        let mut items = self.fixed_items(list, revision, caller);
        if list == ListKind::Resources {
            for link in self.callers_resources(caller) {
                let comma = if items.is_empty() { "" } else { "," };
                items.to_mut().push_str(&format!("{comma}{}", json!(link)));
            }
        }
        items
    }

    fn fixed_items(&self, list: ListKind, revision: Revision, caller: &Caller) -> Cow<'_, str> {
        let join = || {
            let shown = self.list(list).filter(|function| {
                self.is_listed(function) && self.is_visible_to(function, caller)
            });
            let items: Vec<_> = shown
                .map(|function| self.item_for(function, revision, caller))
                .collect();
            items.join(",")
        };
        let may_use_all = || self.access_samples.iter().all(|it| it.allows(caller));
        if !self.filters.is_empty() || !may_use_all() {
            return join().into();
        }
        let whole =
            &self.cached_lists[list as usize][usize::from(revision.has_structured_output())];
        whole.get_or_init(join).into()
    }

    fn item_for<'a>(
        &self,
        function: &'a Function,
        revision: Revision,
        caller: &Caller,
    ) -> Cow<'a, str> {
        let item = function.item(revision).get();
        let Some(describe) = function.describe_for_caller else {
            return item.into();
        };
        let tools = (self.list(ListKind::Tools)).filter(|tool| self.is_visible_to(tool, caller));
        let tools: Vec<&Spec> = tools.map(|tool| &***tool).collect();
        let mut item: Value = serde_json::from_str(item).expect("an item is JSON");
        item["description"] = describe(&tools).into();
        item.to_string().into()
    }

    /// Waits until a refresh has made a newer version of this endpoint.
    pub async fn replaced(&self) {
        self.is_replaced.wait().await;
    }

    /// Whether the function is in its list. Its author or an extension can leave a tool out, and it
    /// can still be called.
    pub fn is_listed(&self, function: &Function) -> bool {
        let mut filters = self.list_filters.iter();
        function.primitive != Primitive::Tool
            || (!function.is_unlisted() && filters.all(|is_listed| is_listed(function)))
    }

    /// Whether everybody gets the same list.
    pub(crate) fn is_shared(&self, list: ListKind) -> bool {
        self.is_public
            && (list != ListKind::Tools || self.filters.is_empty())
            && (list != ListKind::Resources || self.per_caller.is_empty())
            && self.list(list).all(|function| function.scope.is_none())
    }
}

fn list_of(spec: &Spec) -> Option<ListKind> {
    match spec.primitive {
        Primitive::Tool => Some(ListKind::Tools),
        Primitive::Prompt => Some(ListKind::Prompts),
        Primitive::Resource if spec.is_template() => Some(ListKind::Templates),
        Primitive::Resource => Some(ListKind::Resources),
        Primitive::Event | Primitive::Method => None,
    }
}
