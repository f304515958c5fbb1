use std::{ops::Deref, sync::Arc, time::Duration};

use super::{Definition, stats::Stats};
use crate::{
    api::Caller,
    entry::{FunctionEntry, State, Timeout},
    settings::Env,
};

/// A tool, prompt or resource that is ready to be called.
pub(crate) struct Function {
    definition: Definition,
    /// The domain's state, or why the function is disabled.
    pub state: Result<Arc<State>, String>,
    pub timeout: Duration,
    pub stats: Stats,
    pub public: bool,
}

/// Keeps `now + timeout` from overflowing.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

impl Function {
    pub(super) fn new(
        definition: Definition,
        domain: &Result<Arc<State>, String>,
        public: bool,
        env: &Env,
    ) -> Self {
        let state = domain.clone().and_then(|state| {
            check_enabled(definition.entry, &*state, env)?;
            Ok(state)
        });
        let timeout = match (&definition.entry.options.timeout, &state) {
            (Timeout::Fixed(timeout), _) => *timeout,
            (Timeout::FromState(timeout), Ok(state)) => timeout(&**state),
            (Timeout::FromState(_), Err(_)) => Duration::from_secs(60),
        };
        Self {
            state,
            timeout: timeout.min(LONGEST_TIMEOUT),
            stats: Stats::default(),
            public,
            definition,
        }
    }

    pub fn is_enabled(&self) -> bool {
        self.state.is_ok()
    }

    /// The one rule for who may call a function, and so for who may learn that it exists.
    pub fn allows(&self, caller: &Caller) -> bool {
        let (public, scope) = self.access();
        (public || !caller.is_anonymous()) && scope.is_none_or(|scope| caller.has_scope(scope))
    }

    /// All that [`allows`](Self::allows) depends on.
    pub fn access(&self) -> (bool, Option<&'static str>) {
        (self.public, self.entry.options.scope)
    }
}

impl Deref for Function {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.definition
    }
}

fn check_enabled(entry: &FunctionEntry, state: &State, env: &Env) -> Result<(), String> {
    let mut unset = entry.options.requires.to_vec();
    unset.retain(|name| env.get(name).is_none());
    if !unset.is_empty() {
        return Err(format!(
            "Set {} on the server to enable it.",
            unset.join(" and ")
        ));
    }
    match entry.options.enabled.map(|enabled| enabled(state)) {
        Some(Err(reason)) if reason.is_empty() => Err(format!(
            "The settings of the `{}` domain turn it off.",
            entry.domain
        )),
        Some(Err(reason)) => Err(reason),
        Some(Ok(())) | None => Ok(()),
    }
}
