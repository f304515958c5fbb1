//! The workbench through its tools. The tests use SQLite, or the Postgres server that
//! `WORKBENCH_TEST_POSTGRES_URL` names.

mod battles;
mod concurrency;
mod edits;
mod events;
mod harness;
mod journeys;
mod lenses;
mod owners;
mod privacy;
mod quota;
mod scale;
mod scratch;
mod storage;
mod templates;
mod tenants;
mod workflows;

toolrack::link!(toolrack_workbench);
