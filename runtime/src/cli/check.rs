//! `check`: the settings, the names, and whether each domain reaches its store.

use std::{process::ExitCode, time::Duration};

use clap::Command;

use super::{Outcome, print};
use crate::{
    entry::Build,
    registry::Domain,
    server::{Builder, Mode},
    settings::Transport,
};

const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn command() -> Command {
    Command::new("check")
        .about("Check the settings, the names, and that each domain reaches its store")
}

pub(super) async fn run(builder: Builder) -> Outcome {
    let mode = match Transport::load(&builder.env())? {
        Transport::Http => Mode::Listening,
        Transport::Stdio => Mode::Local,
    };
    let protocol = builder.start(mode).await?.protocol;
    let registry = &protocol.pipeline.registry;
    print("settings and names: ok\n")?;

    let mut code = ExitCode::SUCCESS;
    for domain in &registry.domains {
        let report = report(domain).await.unwrap_or_else(|why| {
            code = ExitCode::FAILURE;
            format!("FAILED. {why}")
        });
        print(&registry.redact(format!("{}: {report}\n", domain.entry.name)))?;
    }
    registry.stop().await;
    Ok(code)
}

async fn report(domain: &Domain) -> Result<String, String> {
    let state = match &domain.state {
        Ok(state) => state,
        Err(reason) => return Ok(format!("disabled. {reason}")),
    };
    if let Build::FromSettings(starter) = (domain.entry.build)() {
        let checked = tokio::time::timeout(PATIENCE, (starter.check)(&**state)).await;
        checked
            .map_err(|_| format!("No answer within {PATIENCE:?}."))?
            .map_err(|error| format!("{error:?}"))?;
    }
    let mut report = format!(
        "ok, {} tools",
        domain.tools().filter(|tool| tool.is_enabled()).count()
    );
    for tool in domain.tools() {
        if let Err(reason) = &tool.state {
            report += &format!("\n  {} is disabled. {reason}", tool.entry.name);
        }
    }
    Ok(report)
}
