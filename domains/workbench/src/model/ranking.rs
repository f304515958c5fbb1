//! Who leads a battle.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Id, Time,
    battle::{BattleStatus, BattleSummary, JudgingMode},
    keys_and_types,
};

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Standing {
    pub contender_id: Id,
    pub slot: String,
    pub display_name: String,
    pub votes: u64,
    /// The judge's score, from 0 to 10.
    pub score: Option<f64>,
    /// The judge's reasons.
    pub reasons: Option<String>,
    pub submitted_at: Option<Time>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Criterion {
    Score,
    Votes,
    EarliestSubmission,
    ContenderId,
}

#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct Scoreboard {
    pub battle_id: Id,
    pub status: BattleStatus,
    pub judging_mode: JudgingMode,
    /// Set once the battle is closed.
    pub winner_contender_id: Option<Id>,
    /// What put the winner ahead of the runner-up.
    pub decided_by: Option<Criterion>,
    pub total_votes: u64,
    /// The contenders, best first.
    pub standings: Vec<Standing>,
}

impl Scoreboard {
    pub fn new(battle: &BattleSummary, mut standings: Vec<Standing>) -> Self {
        standings.sort_by(|a, b| compare(a, b).1);
        let decided_by = match (battle.winner_contender_id, standings.as_slice()) {
            (Some(_), [first, second, ..]) => Some(compare(first, second).0),
            _ => None,
        };
        Self {
            battle_id: battle.battle_id,
            status: battle.status,
            judging_mode: battle.judging_mode,
            winner_contender_id: battle.winner_contender_id,
            decided_by,
            total_votes: standings.iter().map(|standing| standing.votes).sum(),
            standings,
        }
    }
}

/// The first criterion that tells the two apart; `Less` puts `a` ahead.
fn compare(a: &Standing, b: &Standing) -> (Criterion, Ordering) {
    let arrival = |standing: &Standing| (standing.submitted_at.is_none(), standing.submitted_at);
    [
        (
            Criterion::Score,
            b.score.partial_cmp(&a.score).unwrap_or(Ordering::Equal),
        ),
        (Criterion::Votes, b.votes.cmp(&a.votes)),
        (Criterion::EarliestSubmission, arrival(a).cmp(&arrival(b))),
    ]
    .into_iter()
    .find(|(_, order)| order.is_ne())
    .unwrap_or((Criterion::ContenderId, a.contender_id.cmp(&b.contender_id)))
}
