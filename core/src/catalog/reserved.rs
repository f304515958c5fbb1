//! The domains, names and URIs that a provider which is listed last must leave to others.

use std::{collections::HashSet, sync::Arc};

use super::{
    provider::ReservedName,
    spec::{Primitive, Spec},
    uri_template::UriTemplate,
};

#[derive(Default)]
pub(super) struct ReservedNames {
    domains: HashSet<String>,
    names: HashSet<(Primitive, String)>,
    /// URIs, without the names of their variables.
    shapes: HashSet<String>,
    /// Those with variables, each with its domain if the provider that is being listed added it.
    templates: Vec<(Arc<UriTemplate>, Option<String>)>,
}

impl ReservedNames {
    pub fn add_domain(&mut self, name: &str) {
        self.domains.insert(normalised(name).to_lowercase());
    }

    pub fn has_domain(&self, name: &str) -> bool {
        self.domains.contains(&normalised(name).to_lowercase())
    }

    pub fn add_name(&mut self, primitive: Primitive, name: &str) {
        self.names.insert((primitive, normalised(name)));
    }

    pub fn add(&mut self, reserved: &ReservedName) {
        self.add_name(reserved.primitive, &reserved.name);
        if let Some(Ok(template)) = reserved
            .uri
            .as_ref()
            .map(|(uri, _)| UriTemplate::parse(uri))
        {
            self.add_template(Arc::new(template), None);
        }
    }

    /// Takes the function's name and URI, or says which of them is taken already.
    pub fn take(&mut self, spec: &Spec) -> Result<(), String> {
        let name = (spec.primitive, normalised(&spec.name));
        if self.names.contains(&name) {
            return Err(format!("the name of the {spec:?} is taken"));
        }
        if let Some(at) = &spec.location {
            // Within a domain, a resource may well be a special case of a template.
            let covers = |(template, domain): &(Arc<UriTemplate>, Option<String>)| {
                domain.as_ref() != Some(&spec.domain) && template.variables_of(&at.uri).is_some()
            };
            let is_covered = !spec.is_template() && self.templates.iter().any(covers);
            if is_covered || self.shapes.contains(&at.template.shape()) {
                return Err(format!("the URI `{}` is taken", at.uri));
            }
            self.add_template(at.template.clone(), Some(spec.domain.clone()));
        }
        self.names.insert(name);
        Ok(())
    }

    fn add_template(&mut self, template: Arc<UriTemplate>, domain: Option<String>) {
        self.shapes.insert(template.shape());
        if template.has_variables() {
            self.templates.push((template, domain));
        }
    }
}

/// Some clients turn `-` into `_`.
fn normalised(name: &str) -> String {
    name.replace('-', "_")
}
