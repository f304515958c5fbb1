//! Seeded histories of three real servers on one store, on paused time.
//!
//! Clients start tasks, answer, cancel and retry keyed calls, while replicas crash, shut down, stall,
//! are cut off and lose replies. One replica lacks the tool that resumes. `SIMULATION_SEEDS=7..8` runs
//! other seeds.

mod clients;
#[path = "../it/outages/link.rs"]
mod link;
mod tools;
mod world;

use std::{env, ops::Range};

use self::world::{Fencing, Report};

fn simulate(seed: u64, fencing: Fencing) -> Report {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(world::run(seed, fencing))
}

fn assert_sound(default: Range<u64>) {
    let chosen = env::var("SIMULATION_SEEDS").ok().map(|seeds| {
        let (start, end) = seeds.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    });
    let mut outcomes = std::collections::BTreeSet::new();
    for seed in chosen.clone().unwrap_or(default) {
        let report = simulate(seed, Fencing::Whole);
        assert!(report.violations.is_empty(), "seed {seed}: {report:#?}");
        outcomes.extend(report.outcomes);
    }
    // Or the histories would be too tame to show anything.
    let wanted = [
        "cancelled",
        "completed",
        "failed",
        "paid",
        "resumed",
        "unknown",
    ];
    assert!(
        chosen.is_some() || outcomes.iter().eq(&wanted),
        "{outcomes:?}"
    );
}

#[test]
fn the_first_thousand_histories_keep_every_promise() {
    assert_sound(0..1000);
}

#[test]
fn so_does_the_second_thousand() {
    assert_sound(1000..2000);
}

#[test]
fn without_fencing_they_do_not() {
    for (fencing, violation) in [
        (Fencing::WithoutLeases, "two runs act at once"),
        (Fencing::WithoutLeases, "it acts after it has ended"),
        (Fencing::WithoutVersions, "its key runs twice"),
    ] {
        let shows_it = |seed| {
            let violations = simulate(seed, fencing).violations;
            violations.iter().any(|it| it.ends_with(violation))
        };
        assert!((0..2000).any(shows_it), "nothing showed that {violation}");
    }
}
