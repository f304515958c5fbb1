//! `check`: the settings, the names, and whether each domain reaches its store.

use std::{process::ExitCode, time::Duration};

use clap::Command;
use toolrack_schema::count;

use super::output::{Outcome, print};
use crate::{
    catalog::{Endpoint, Primitive},
    server::{Builder, Mode, Server},
    settings::Transport,
    wire::params::List,
};

const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn command() -> Command {
    Command::new("check")
        .about("Check the settings, the names, and that each domain reaches its store")
}

pub(super) async fn run(mut builder: Builder) -> Outcome {
    builder.check = true;
    let mode = match Transport::load(&builder.env())? {
        #[cfg(feature = "http")]
        Transport::Http => Mode::Listening,
        _ => Mode::Local,
    };
    let server = builder.start_as(mode).await?;
    let outcome = check_domains(&server).await;
    server.shutdown().await;
    outcome
}

async fn check_domains(server: &Server) -> Outcome {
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
                .surroundings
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
    let checked = tokio::time::timeout(PATIENCE, server.domains().check(domain.name())).await;
    checked
        .map_err(|_| format!("No answer within {PATIENCE:?}."))?
        .map_err(|error| format!("{error:?}"))?;
    let mut report = format!(
        "ok, {}",
        count(domain.list(List::Tools).count() as u64, "tool")
    );
    for tool in domain.all(Primitive::Tool) {
        if let Err(reason) = &tool.handler {
            report += &format!("\n  {} is disabled. {reason}", tool.name());
        }
    }
    Ok(report)
}
