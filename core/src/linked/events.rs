//! Calls the function of a linked event through its shim.

use std::{cell::OnceCell, sync::Arc};

use serde_json::{Map, Value};
use toolrack_schema::{Input, Problems, Unreadable};

use crate::{
    api::{Caller, DomainState, Mount},
    catalog::{AnyPayload, EventFilter, Spec},
    entry::{FilterFn, FunctionEntry, FunctionKind, ParamEntry, PayloadType, ShimArguments},
};

struct ShimFilter {
    params: &'static [ParamEntry],
    payload: &'static PayloadType,
    filter: FilterFn,
    state: Arc<DomainState>,
    input: Arc<Input>,
    mount: Option<Arc<Mount>>,
}

/// The filter of an entry, if that is an event.
pub(super) fn filter_of(
    entry: &FunctionEntry,
    spec: &Spec,
    state: &Arc<DomainState>,
) -> Option<Arc<dyn EventFilter>> {
    let FunctionKind::Event { payload, filter } = entry.kind else {
        return None;
    };
    Some(Arc::new(ShimFilter {
        params: entry.params,
        payload,
        filter,
        state: state.clone(),
        input: spec.input.clone(),
        mount: spec.mount.clone(),
    }))
}

impl ShimFilter {
    fn run(
        &self,
        payload: Option<&AnyPayload>,
        caller: &Caller,
        arguments: &Value,
    ) -> (Option<bool>, Option<Unreadable>) {
        let no_arguments = Map::new();
        let args = ShimArguments {
            params: self.params,
            input: &self.input,
            values: arguments.as_object().unwrap_or(&no_arguments),
            error: OnceCell::new(),
        };
        let answer = (self.filter)(&*self.state, caller, payload, &args);
        (answer, args.error.into_inner())
    }
}

impl EventFilter for ShimFilter {
    fn check_arguments(&self, arguments: &mut Value) -> Result<(), String> {
        self.input.check(arguments).map_err(|it| it.to_string())?;
        self.input.retype(arguments);
        let (_, error) = self.run(None, &Caller::anonymous(), arguments);
        error.map_or(Ok(()), |error| Err(Problems::from(error).to_string()))
    }

    fn decode(&self, json: &str) -> Option<Box<AnyPayload>> {
        (self.payload.decode)(json)
    }

    fn accepts(&self, payload: &AnyPayload, caller: &Caller, arguments: &Value) -> Option<bool> {
        if self.mount.is_none() {
            return self.run(Some(payload), caller, arguments).0;
        }
        let mut caller = caller.clone();
        caller.set_mount(self.mount.as_deref());
        self.run(Some(payload), &caller, arguments).0
    }
}
