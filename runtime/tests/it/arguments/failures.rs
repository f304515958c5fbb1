//! Which errors the model may read, and what is kept for the log.

use std::io;

use anyhow::Context;
use toolrack::prelude::*;

#[derive(Debug, thiserror::Error, ExpectedError)]
#[error("no such row")]
#[expected]
struct NoRow;

#[derive(Debug, thiserror::Error, ExpectedError)]
enum Billing {
    #[error("the ledger is corrupt")]
    Corrupt(#[source] NoRow),
    #[error(transparent)]
    #[expected(transparent)]
    Lookup(NoRow),
}

#[derive(Debug, thiserror::Error)]
#[error("the import failed")]
struct Import(#[source] NoRow);

fn through_anyhow(error: impl Into<anyhow::Error>) -> ToolError {
    error.into().context("while billing").into()
}

#[test]
fn an_unmarked_error_is_internal_whatever_its_source() {
    for error in [
        Billing::Corrupt(NoRow).into(),
        Box::new(Billing::Corrupt(NoRow)).into(),
        through_anyhow(Billing::Corrupt(NoRow)),
        Import(NoRow).into(),
        ToolError::internal(Import(NoRow)),
        through_anyhow(ToolError::internal(NoRow)),
        through_anyhow(ToolError::internal(anyhow::Error::new(NoRow))),
        through_anyhow(ToolError::internal("failed").with_source(NoRow)),
    ] {
        assert_eq!(error.code(), "INTERNAL_ERROR");
        assert!(format!("{error:?}").ends_with(": no such row"), "{error:?}");
    }
    assert_eq!(through_anyhow(Billing::Lookup(NoRow)).code(), "NO_ROW");
}

#[test]
fn an_unavailable_error_keeps_its_words_and_its_source_apart() {
    let error = ToolError::unavailable("The ledger is down.")
        .with_hint("Try later.")
        .with_source(io::Error::other("refused by 10.0.0.7"));
    let error = through_anyhow(error);
    assert_eq!(
        error.to_string(),
        "UNAVAILABLE: The ledger is down.\nHint: Try later."
    );
    let logged = format!("{error:?}");
    assert!(logged.contains("while billing") && logged.contains("10.0.0.7"));
}

#[test]
fn an_internal_error_keeps_its_chain() {
    let failed = Err::<(), _>(Import(NoRow)).context("at night");
    assert_eq!(
        format!("{:?}", failed.map_err(ToolError::internal).unwrap_err()),
        "INTERNAL_ERROR: at night: the import failed: no such row"
    );
    assert_eq!(
        format!("{:?}", ToolError::internal(Import(NoRow))),
        "INTERNAL_ERROR: the import failed: no such row"
    );
}
