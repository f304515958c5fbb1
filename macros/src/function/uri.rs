//! A resource's URI, or its template.

use syn::{LitStr, Result};

use crate::errors::fail;

pub struct Uri {
    pub text: LitStr,
    pub variables: Vec<String>,
    /// Those of them that are in `{?a,b}`, and so may be left out.
    pub query: Vec<String>,
}

impl Uri {
    pub fn parse(text: LitStr) -> Result<Self> {
        match variables(&text.value()) {
            Ok((variables, query)) => Ok(Self {
                text,
                variables,
                query,
            }),
            Err(problem) => fail(text, problem),
        }
    }
}

fn variables(uri: &str) -> std::result::Result<(Vec<String>, Vec<String>), String> {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    if !uri
        .split_once(':')
        .is_some_and(|(scheme, _)| is_scheme(scheme))
    {
        return Err("a URI starts with a scheme, as in `orders://{id}`".to_owned());
    }
    if let Some(stray) = uri
        .chars()
        .find(|c| !c.is_ascii_graphic() || "\"<>\\^`|".contains(*c))
    {
        return Err(format!("a URI cannot contain {stray:?}; percent-encode it"));
    }
    let (uri, query) = match uri.split_once("{?") {
        Some((path, query)) => {
            let names = query
                .strip_suffix('}')
                .filter(|names| !names.contains('}') && !path.contains(['?', '#']));
            let names = names.ok_or("`{?a,b}` goes at the end of a URI, as its whole query")?;
            (path, names.split(',').map(str::to_owned).collect())
        }
        None => (uri, Vec::new()),
    };
    if uri.contains("}{") {
        return Err(
            "nothing shows where one variable ends and the next begins; put a `/` between them"
                .to_owned(),
        );
    }

    let unbalanced =
        || "the braces of this URI do not pair up; write a variable as `{id}`".to_owned();
    let mut parts = uri.split('{');
    if parts.next().is_some_and(|literal| literal.contains('}')) {
        return Err(unbalanced());
    }
    let mut written = Vec::new();
    for part in parts {
        let closed = part
            .split_once('}')
            .filter(|(_, literal)| !literal.contains('}'));
        let (expression, _) = closed.ok_or_else(unbalanced)?;
        let name = expression.strip_prefix('+').unwrap_or(expression);
        written.push((expression.to_owned(), name.to_owned()));
    }
    written.extend(query.iter().map(|name| (format!("?{name}"), name.clone())));
    let mut variables = Vec::new();
    for (expression, name) in written {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(format!(
                "`{{{expression}}}` is not supported; write `{{name}}` for one segment, `{{+name}}` for a value that may contain `/`, or `{{?a,b}}` for a query"
            ));
        }
        if variables.contains(&name) {
            return Err(format!(
                "`{{{name}}}` appears twice; give each variable a name of its own"
            ));
        }
        variables.push(name);
    }
    Ok((variables, query))
}
