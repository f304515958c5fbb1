//! `MCP_SIGN_IN_ALLOW`: who may sign in, and with which scopes.

use std::collections::BTreeSet;

use toolrack_core::{Caller, extension::is_scope, util::excerpt};

const KINDS: [&str; 5] = ["user", "email", "domain", "org", "group"];
const SEPARATORS: &str = "Rules are separated by commas or line breaks.";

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
    let rules = text.split([',', '\n', '\r']).map(str::trim);
    let rules = rules.filter(|it| !it.is_empty()).map(|rule| {
        // A group's name may hold spaces, so it would otherwise take in the rules that follow it.
        let (who, _) = rule.rsplit_once('=').unwrap_or((rule, ""));
        if rule.contains(';') || who.split_whitespace().skip(1).any(looks_like_a_rule) {
            let rules = excerpt(rule);
            return Err(format!("MCP_SIGN_IN_ALLOW has a ; or a space between rules, in {rules:?}. {SEPARATORS}"));
        }
        if rule.split_whitespace().any(|word| word == "#") {
            let rule = excerpt(rule);
            return Err(format!("MCP_SIGN_IN_ALLOW takes no comments, but has one in {rule:?}."));
        }
        parse_rule(rule).ok_or_else(|| {
            format!(
                "MCP_SIGN_IN_ALLOW has the rule {:?}. A rule is user:ID, email:ADDRESS, domain:NAME, org:NAME, group:NAME or anyone, and after it may come = and scopes that are separated by spaces.",
                excerpt(rule)
            )
        })
    });
    rules.collect()
}

fn looks_like_a_rule(word: &str) -> bool {
    word == "anyone"
        || word
            .split_once(':')
            .is_some_and(|(kind, _)| KINDS.contains(&kind))
}

/// Compares the scopes in `allow`, which is `MCP_SIGN_IN_ALLOW`, with those that the server asks for. Any
/// other is usually a misspelling, which is logged, or a rule that lacks its comma, which is the error.
pub fn check_allowed_scopes(allow: &str, needed: &BTreeSet<&str>) -> Result<(), String> {
    let is_unused = |scope: &&String| {
        let holder = Caller::user("").with_scopes([scope.as_str()]);
        *scope != "*" && !needed.iter().any(|needed| holder.has_scope(needed))
    };
    // The extension has reported a rule that cannot be parsed.
    let rules = parse(allow).unwrap_or_default();
    let later_scopes = rules.iter().flat_map(|rule| rule.scopes.iter().skip(1));
    if let Some(scope) = later_scopes
        .filter(is_unused)
        .find(|it| looks_like_a_rule(it))
    {
        return Err(format!(
            "MCP_SIGN_IN_ALLOW has {:?} among a rule's scopes. {SEPARATORS} If it is a scope that only your code asks for, put it directly after an =.",
            excerpt(scope)
        ));
    }
    let scopes = rules.iter().flat_map(|rule| &rule.scopes);
    let unused: BTreeSet<_> = scopes.filter(is_unused).map(String::as_str).collect();
    if !unused.is_empty() {
        tracing::warn!(
            target: "toolrack",
            scopes = Vec::from_iter(unused).join(" "),
            "MCP_SIGN_IN_ALLOW gives scopes that no tool, prompt or resource here is marked with",
        );
    }
    Ok(())
}

fn parse_rule(rule: &str) -> Option<Rule> {
    let (who, scopes) = rule.rsplit_once('=').unwrap_or((rule, ""));
    let scopes: Vec<_> = scopes.split_whitespace().map(str::to_owned).collect();
    let (kind, value) = who.split_once(':').unwrap_or((who, ""));
    let value = value.trim();
    let is_word = !value.contains(|c: char| c.is_whitespace() || c == '*');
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
