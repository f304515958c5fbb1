//! `lint --for`: the rules of Claude's and ChatGPT's connector directories.
//!
//! Some rules are facts about what is published, and nothing excuses them. The others can only be
//! guessed from names and words, so a tool may `allow` them.

mod checklist;
mod finding;
mod schemas;
#[cfg(test)]
mod tests;
mod tools;
mod wording;

use toolrack_core::Spec;

use self::{
    checklist::{is_app, lists_policy},
    finding::Finding,
};
use super::problem::Problem;
use crate::server::{Authentication, Manifest};

/// The rules that are guesses, and so the names that `allow` takes.
pub(super) const ALLOWABLE_RULES: [&str; 9] = [
    "hint-mismatch",
    "read-and-write",
    "generic-executor",
    "hidden-text",
    "steering",
    "promotion",
    "missing-type",
    "sensitive-input",
    "output-schema",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Directory {
    Claude,
    ChatGpt,
}

impl Directory {
    pub const ALL: [Self; 2] = [Self::Claude, Self::ChatGpt];

    /// What `--for` calls it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::ChatGpt => "chatgpt",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude",
            Self::ChatGpt => "ChatGPT",
        }
    }

    /// The problems of the server, of its domains, and of every tool that the directory would see.
    pub fn problems(self, manifest: &Manifest) -> Vec<Problem> {
        let mut problems = Vec::from_iter(self.sign_in(manifest));
        for domain in &manifest.domains {
            let subject = format!("domain `{}`", domain.name());
            for found in wording::check("its instructions", &domain.instructions) {
                let problem = self.labelled(&found.problem);
                problems.push(Problem::new(found.rule, &subject, &problem, &found.fix));
            }
        }
        for tool in manifest.tools().filter(|tool| !tool.is_unlisted()) {
            problems.extend(self.of_tool(tool, tool.provider.is_empty()));
        }
        for tool in manifest.built_in_tools(None) {
            problems.extend(self.of_tool(&tool, false));
        }
        if self == Self::ChatGpt {
            let own_apps = manifest
                .functions()
                .filter(|it| is_app(it) && it.provider.is_empty());
            problems.extend(own_apps.filter(|app| !lists_policy(app)).map(|app| {
                let problem = self.labelled("it declares no content security policy");
                let fix = "give it `_meta.ui.csp`, or make it the `ui` of its tool";
                Problem::of_function("csp", app, &problem, fix)
            }));
        }
        problems
    }

    /// What a person must still check or supply.
    pub fn checklist(self, manifest: &Manifest) -> String {
        let items = match self {
            Self::Claude => checklist::claude(manifest),
            Self::ChatGpt => checklist::chatgpt(manifest),
        };
        let items: String = items.iter().map(|item| format!("  - {item}\n")).collect();
        format!(
            "What {}'s directory still needs from you:\n{items}\n",
            self.name()
        )
    }

    /// `is_own` says whether the author wrote the tool, and so can give it options.
    fn of_tool(self, tool: &Spec, is_own: bool) -> Vec<Problem> {
        let findings = match self {
            Self::Claude => tools::claude(tool),
            Self::ChatGpt => tools::chatgpt(tool),
        };
        let problems = findings
            .into_iter()
            .filter_map(|Finding { rule, problem, fix }| {
                let is_guess = ALLOWABLE_RULES.contains(&rule);
                if is_guess && tool.notes.allow.iter().any(|name| name == rule) {
                    return None;
                }
                Some(Problem {
                    can_be_allowed: is_guess && is_own,
                    ..Problem::of_function(rule, tool, &self.labelled(&problem), &fix)
                })
            });
        problems.collect()
    }

    fn sign_in(self, manifest: &Manifest) -> Option<Problem> {
        let is_all_public = manifest.tools().all(|it| manifest.is_public(it.domain()));
        let problem = match manifest.authentication {
            _ if !checklist::needs_sign_in(manifest) => return None,
            Authentication::ApiKeys => {
                "its callers need an API key, and the directory takes OAuth or no sign-in"
            }
            // Without either setting, the server is taken to be not yet configured.
            Authentication::None if is_all_public => {
                "some tools need a scope, and nobody can sign in to get one"
            }
            _ => return None,
        };
        let fix = if is_all_public {
            "set MCP_SIGN_IN or MCP_OAUTH_ISSUER, or take the `scope` off the tools that anyone may use"
        } else {
            "set MCP_SIGN_IN or MCP_OAUTH_ISSUER, or name the domains in MCP_PUBLIC_DOMAINS"
        };
        Some(Problem::new(
            "sign-in",
            "the server",
            &self.labelled(problem),
            fix,
        ))
    }

    fn labelled(self, problem: &str) -> String {
        format!("for {}, {problem}", self.name())
    }
}
