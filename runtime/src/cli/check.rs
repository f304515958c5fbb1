//! `check`: the settings, the names, whether each domain reaches its store or upstream, the
//! services of extensions, and the identity provider.

use std::{process::ExitCode, time::Duration};

use clap::Command;
use toolrack_core::{Primitive, extension::Endpoint, internal::ListKind};
use toolrack_schema::count;

use super::output::{CommandResult, print};
use crate::server::{Builder, Mode, Server};

const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn command() -> Command {
    Command::new("check")
        .about("Check the settings, the names, each domain's store and the identity provider")
}

pub(super) async fn run(mut builder: Builder) -> CommandResult {
    builder.check = true;
    let mode = match super::transport(&builder)? {
        #[cfg(feature = "http")]
        crate::settings::Transport::Http => Mode::Listening,
        _ => Mode::Local,
    };
    let is_local = matches!(mode, Mode::Local);
    let server = builder.start_as(mode).await?;
    let outcome = check(&server, is_local).await;
    server.shutdown().await;
    outcome
}

#[cfg_attr(not(feature = "http"), expect(unused_variables))]
async fn check(server: &Server, is_local: bool) -> CommandResult {
    let mut code = ExitCode::SUCCESS;
    let mut show = |subject: &str, outcome: Result<String, String>| {
        let report = outcome.unwrap_or_else(|why| {
            code = ExitCode::FAILURE;
            format!("FAILED. {why}")
        });
        print(&server.redactor().redact(format!("{subject}: {report}\n")))
    };
    print("settings and names: ok\n")?;
    for domain in &server.driver().pipeline.registry.catalog().domains {
        show(domain.name(), report(server, domain).await)?;
    }
    for (subject, check) in server.service_checks() {
        let outcome = tokio::time::timeout(CHECK_TIMEOUT, check()).await;
        let outcome = outcome.unwrap_or_else(|_| Err(no_answer()));
        show(subject, outcome.map(|()| "ok".to_owned()))?;
    }
    #[cfg(feature = "http")]
    if !is_local {
        for authenticator in &server.app().config.auth.authenticators {
            // Advice does not fail the check, since some clients can sign in anyway.
            let outcome = match authenticator.check().await {
                None => continue,
                Some(Ok(findings)) if findings.is_empty() => Ok("ok".to_owned()),
                Some(Ok(findings)) => Ok(format!("ok, but\n  {}", findings.join("\n  "))),
                Some(Err(why)) => Err(why.to_string()),
            };
            show("identity provider", outcome)?;
        }

        #[cfg(feature = "sign-in")]
        for (service, url) in server.callback_urls() {
            show(&format!("callback URL to register with {service}"), Ok(url))?;
        }
    }
    Ok(code)
}

async fn report(server: &Server, domain: &Endpoint) -> Result<String, String> {
    if let Some(reason) = server.domains().states.why_disabled(domain.name()) {
        return Ok(format!("disabled. {reason}"));
    }
    let checks = async {
        server.domains().check(domain.name()).await?;
        server.driver().pipeline.registry.check(domain.name()).await
    };
    let checked = tokio::time::timeout(CHECK_TIMEOUT, checks).await;
    checked
        .map_err(|_| no_answer())?
        .map_err(|error| format!("{error:?}"))?;
    let tools = count(domain.list(ListKind::Tools).count() as u64, "tool");
    let mut report = format!("ok, {tools}");
    for tool in domain.all(Primitive::Tool) {
        if let Some(reason) = tool.why_disabled() {
            report += &format!("\n  {} is disabled. {reason}", tool.name());
        }
    }
    Ok(report)
}

fn no_answer() -> String {
    format!("No answer within {CHECK_TIMEOUT:?}.")
}
