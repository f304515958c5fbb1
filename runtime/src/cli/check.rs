//! `check`: the settings, the names, whether each domain reaches its store, and the identity provider.

use std::{process::ExitCode, time::Duration};

use clap::Command;
use toolrack_core::{Primitive, extension::Endpoint, internal::ListKind};
use toolrack_schema::count;

use super::output::{CommandResult, print};
use crate::{
    server::{Builder, Mode, Server},
    settings::Transport,
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn command() -> Command {
    Command::new("check")
        .about("Check the settings, the names, each domain's store and the identity provider")
}

pub(super) async fn run(mut builder: Builder) -> CommandResult {
    builder.check = true;
    let mode = match Transport::load(&builder.env())? {
        #[cfg(feature = "http")]
        Transport::Http => Mode::Listening,
        _ => Mode::Local,
    };
    #[cfg(feature = "http")]
    let is_listening = matches!(mode, Mode::Listening);
    let server = builder.start_as(mode).await?;
    let outcome = check_domains(&server).await;
    #[cfg(feature = "http")]
    let outcome = match outcome {
        Ok(code) if is_listening => check_provider(&server, code).await,
        outcome => outcome,
    };
    server.shutdown().await;
    outcome
}

/// Advice about the provider does not fail the check, since some clients can sign in anyway.
#[cfg(feature = "http")]
async fn check_provider(server: &Server, mut code: ExitCode) -> CommandResult {
    for authenticator in &server.app().config.auth.authenticators {
        let report = match authenticator.check().await {
            None => continue,
            Some(Ok(findings)) if findings.is_empty() => "ok".to_owned(),
            Some(Ok(findings)) => format!("ok, but\n  {}", findings.join("\n  ")),
            Some(Err(why)) => {
                code = ExitCode::FAILURE;
                format!("FAILED. {why}")
            }
        };
        print(
            &server
                .redactor()
                .redact(format!("identity provider: {report}\n")),
        )?;
    }
    Ok(code)
}

async fn check_domains(server: &Server) -> CommandResult {
    let registry = &server.driver().pipeline.registry;
    print("settings and names: ok\n")?;
    let mut code = ExitCode::SUCCESS;
    for domain in &registry.catalog().domains {
        let report = report(server, domain).await.unwrap_or_else(|why| {
            code = ExitCode::FAILURE;
            format!("FAILED. {why}")
        });
        print(
            &registry
                .config
                .redactor
                .redact(format!("{}: {report}\n", domain.name())),
        )?;
    }
    Ok(code)
}

async fn report(server: &Server, domain: &Endpoint) -> Result<String, String> {
    if let Some(reason) = server.domains().states.why_disabled(domain.name()) {
        return Ok(format!("disabled. {reason}"));
    }
    let checked = tokio::time::timeout(CHECK_TIMEOUT, server.domains().check(domain.name())).await;
    checked
        .map_err(|_| format!("No answer within {CHECK_TIMEOUT:?}."))?
        .map_err(|error| format!("{error:?}"))?;
    let mut report = format!(
        "ok, {}",
        count(domain.list(ListKind::Tools).count() as u64, "tool")
    );
    for tool in domain.all(Primitive::Tool) {
        if let Some(reason) = tool.why_disabled() {
            report += &format!("\n  {} is disabled. {reason}", tool.name());
        }
    }
    Ok(report)
}
