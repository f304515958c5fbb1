//! Battles, their contenders and their statuses.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolrack::ToolError;

use super::{Id, Time, Visibility, invalid_transition, keys_and_types};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BattleStatus {
    Draft,
    Open,
    Executing,
    Voting,
    Scoring,
    Closed,
    Published,
    Archived,
}

impl BattleStatus {
    fn next(self) -> &'static [Self] {
        match self {
            Self::Draft => &[Self::Open, Self::Archived],
            Self::Open => &[Self::Executing, Self::Voting, Self::Archived],
            Self::Executing => &[Self::Voting, Self::Archived],
            Self::Voting => &[Self::Scoring, Self::Archived],
            Self::Scoring => &[Self::Closed, Self::Archived],
            Self::Closed => &[Self::Published, Self::Archived],
            Self::Published => &[Self::Archived],
            Self::Archived => &[],
        }
    }

    pub fn may_become(self, wanted: Self) -> Result<(), ToolError> {
        if self.next().contains(&wanted) {
            return Ok(());
        }
        Err(invalid_transition(format!(
            "The battle is {self}, so it cannot become {wanted}."
        ))
        .with_details(json!({ "status": self, "allowed": self.next() })))
    }

    /// Refuses `action` in any status but those `allowed`.
    pub fn allows(self, action: &str, allowed: &[Self]) -> Result<(), ToolError> {
        if allowed.contains(&self) {
            return Ok(());
        }
        let allowed: Vec<_> = allowed.iter().map(Self::to_string).collect();
        Err(invalid_transition(format!(
            "The battle is {self}, and {action} needs it to be {}.",
            allowed.join(" or ")
        ))
        .with_hint("Its creator moves it forward with set_battle_status."))
    }
}

impl fmt::Display for BattleStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BattleType {
    #[default]
    AiVsAi,
    HumanVsAi,
    HumanVsHumanAiVotes,
    HumanVsHumanOpenVotes,
    WorkflowBattle,
    LenserBattle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JudgingMode {
    CommunityVote,
    #[default]
    AiJudge,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ContenderType {
    Human,
    AiModel,
    AiAgent,
}

/// A battle without its task and its contenders.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct BattleSummary {
    #[serde(alias = "id")]
    pub battle_id: Id,
    #[serde(alias = "lenser_id")]
    pub creator_lenser_id: Id,
    pub title: String,
    pub visibility: Visibility,
    pub status: BattleStatus,
    pub battle_type: BattleType,
    pub judging_mode: JudgingMode,
    pub max_contenders: u8,
    pub ai_judge_model_key: Option<String>,
    pub winner_contender_id: Option<Id>,
    pub created_at: Time,
    pub voting_opened_at: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct BattleDetails {
    #[serde(flatten)]
    pub battle: BattleSummary,
    pub task_prompt: String,
    pub contenders: Vec<Answer>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
pub(crate) struct Contender {
    pub contender_id: Id,
    pub slot: String,
    pub display_name: String,
    pub contender_type: ContenderType,
    pub contender_ref_id: Option<Id>,
    /// Who submits its answer.
    pub lenser_id: Id,
    pub submitted_at: Option<Time>,
}

/// A contender with its answer.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Answer {
    #[serde(flatten)]
    pub contender: Contender,
    /// Until voting opens, only its submitter sees it.
    pub content_text: Option<String>,
}

impl BattleSummary {
    /// The slot that was asked for, or else the first free one.
    pub fn free_slot(
        &self,
        taken: &[Contender],
        wanted: Option<&str>,
    ) -> Result<String, ToolError> {
        let max = self.max_contenders;
        let free: Vec<_> = ('A'..='Z')
            .take(max.into())
            .map(String::from)
            .filter(|slot| taken.iter().all(|contender| contender.slot != *slot))
            .collect();
        let Some(first) = free.first() else {
            return Err(ToolError::new(
                "SLOTS_FULL",
                format!("All {max} slots are taken."),
            ));
        };
        let slot = wanted.map_or_else(|| first.clone(), str::to_ascii_uppercase);
        if !free.contains(&slot) {
            return Err(ToolError::bad_input(format!(
                "Slot {slot} is not free. These are: {}.",
                free.join(", ")
            )));
        }
        Ok(slot)
    }
}
