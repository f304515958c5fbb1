//! `MCP_SIGN_IN_ALLOW`: who may sign in, and with which scopes.

use toolrack_core::{Caller, extension::is_scope, util::excerpt};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Condition {
    Anyone,
    User(String),
    Email(String),
    Domain(String),
    Org(String),
    Group(String),
}

pub(super) struct Rule {
    pub condition: Condition,
    scopes: Vec<String>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Rule>, String> {
    let rules = text.split(',').map(str::trim).filter(|it| !it.is_empty());
    let rules = rules.map(|rule| {
        parse_rule(rule).ok_or_else(|| {
            format!(
                "MCP_SIGN_IN_ALLOW has the rule {:?}. A rule is user:ID, email:ADDRESS, domain:NAME, org:NAME, group:NAME or anyone, and after it may come = and scopes that are separated by spaces.",
                excerpt(rule)
            )
        })
    });
    rules.collect()
}

fn parse_rule(rule: &str) -> Option<Rule> {
    let (who, scopes) = rule.rsplit_once('=').unwrap_or((rule, ""));
    let scopes: Vec<_> = scopes.split_whitespace().map(str::to_owned).collect();
    let (kind, value) = who.split_once(':').unwrap_or((who, ""));
    let value = value.trim();
    let is_word = !value.contains([' ', '*']);
    let condition = match kind.trim() {
        "anyone" if value.is_empty() => Condition::Anyone,
        _ if value.is_empty() => return None,
        "user" if is_word => Condition::User(value.to_owned()),
        "email" if is_word && value.contains('@') => Condition::Email(value.to_ascii_lowercase()),
        "domain" if is_word && !value.contains('@') => {
            Condition::Domain(value.to_ascii_lowercase())
        }
        "org" if is_word => Condition::Org(value.to_owned()),
        "group" => Condition::Group(value.to_owned()),
        _ => return None,
    };
    let are_scopes = scopes.iter().all(|scope| is_scope(scope));
    are_scopes.then_some(Rule { condition, scopes })
}

/// Gives `caller` the scopes of all the rules that they match, or refuses them if they match none.
pub(super) fn grant(caller: Caller, matched: &[&Rule]) -> Option<Caller> {
    let scopes: Vec<_> = matched.iter().flat_map(|rule| &rule.scopes).collect();
    if matched.is_empty() {
        None
    } else if scopes.iter().any(|scope| *scope == "*") {
        Some(caller.with_every_scope())
    } else {
        Some(caller.with_scopes(scopes))
    }
}
