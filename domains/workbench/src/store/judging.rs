//! Moving a battle forward: statuses, votes, scores and the winner.

use toolrack::{Caller, ToolError};

use super::{Session, Store, quota};
use crate::{
    database::sql,
    model::{
        Id, Time,
        battle::{BattleStatus, BattleSummary, JudgingMode},
        invalid_transition,
        ranking::Scoreboard,
        text::unless_blank,
    },
};

const BEING_JUDGED: &[BattleStatus] = &[BattleStatus::Voting, BattleStatus::Scoring];

pub(crate) struct Ballot {
    pub contender_id: Id,
    pub score: Option<f64>,
    pub reasons: Option<String>,
}

impl Store {
    pub async fn battle_score(&self, caller: &Caller, id: Id) -> Result<Scoreboard, ToolError> {
        self.read(caller).await?.scoreboard(id).await
    }

    pub async fn set_battle_status(
        &self,
        caller: &Caller,
        id: Id,
        status: BattleStatus,
    ) -> Result<BattleSummary, ToolError> {
        let mut session = self.write(caller).await?;
        session
            .lock_own_battle(id)
            .await?
            .status
            .may_become(status)?;
        match status {
            BattleStatus::Voting => session.open_voting(id).await?,
            BattleStatus::Closed => session.close(id).await?,
            _ => {
                session
                    .db
                    .execute(sql!(
                        "UPDATE battles SET status = ? WHERE id = ?",
                        status,
                        id
                    ))
                    .await?
            }
        }
        let battle = session.battle(id).await?;
        session.commit(battle).await
    }

    pub async fn finalize_battle(&self, caller: &Caller, id: Id) -> Result<Scoreboard, ToolError> {
        let mut session = self.write(caller).await?;
        session
            .lock_own_battle(id)
            .await?
            .status
            .allows("finalizing", BEING_JUDGED)?;
        session.close(id).await?;
        let scoreboard = session.scoreboard(id).await?;
        session.commit(scoreboard).await
    }

    pub async fn vote(
        &self,
        caller: &Caller,
        id: Id,
        ballot: Ballot,
    ) -> Result<Scoreboard, ToolError> {
        let mut session = self.write(caller).await?;
        let battle = session.lock_battle(id).await?;
        let contender = session.contender(id, ballot.contender_id).await?;
        let reasons = unless_blank(ballot.reasons.as_deref());
        let record = if battle.judging_mode == JudgingMode::CommunityVote {
            battle.status.allows("voting", &[BattleStatus::Voting])?;
            if ballot.score.is_some() || reasons.is_some() {
                return Err(ToolError::bad_input(
                    "This battle counts votes, so leave out `score` and `reasons`.",
                ));
            }
            sql!(
                "INSERT INTO battle_votes (battle_id, lenser_id, contender_id) VALUES (?, ?, ?)
                 ON CONFLICT (battle_id, lenser_id) DO UPDATE SET contender_id = excluded.contender_id",
                id, session.me, ballot.contender_id,
            )
        } else {
            if !session.is(battle.creator_lenser_id) {
                return Err(ToolError::forbidden(
                    "Only its creator scores an ai_judge battle.",
                ));
            }
            battle.status.allows("scoring", BEING_JUDGED)?;
            if ballot.score.is_none() || reasons.is_none() {
                return Err(ToolError::bad_input(
                    "This battle has a judge, so give `score` and `reasons`.",
                ));
            }
            sql!(
                "UPDATE battle_contenders SET score = ?, reasons = ? WHERE id = ?",
                ballot.score,
                reasons,
                ballot.contender_id
            )
        };
        if contender.submitted_at.is_none() {
            return Err(ToolError::bad_input(format!(
                "Contender {} gave no answer.",
                contender.slot
            )));
        }
        let judged = sql!("id = ?", ballot.contender_id);
        session.change(&quota::REASONS, judged, record).await?;
        let scoreboard = session.scoreboard(id).await?;
        session.commit(scoreboard).await
    }
}

impl Session {
    async fn lock_own_battle(&mut self, id: Id) -> Result<BattleSummary, ToolError> {
        let battle = self.lock_battle(id).await?;
        if !self.is(battle.creator_lenser_id) {
            return Err(ToolError::forbidden(
                "Only its creator can change a battle's status.",
            ));
        }
        Ok(battle)
    }

    async fn scoreboard(&mut self, id: Id) -> Result<Scoreboard, ToolError> {
        let battle = self.battle(id).await?;
        let select = sql!(
            "SELECT id AS contender_id, slot, display_name, score, reasons, submitted_at,
                (SELECT COUNT(*) FROM battle_votes WHERE contender_id = battle_contenders.id) AS votes
             FROM battle_contenders WHERE battle_id = ?",
            id,
        );
        Ok(Scoreboard::new(&battle, self.db.all(select).await?))
    }

    async fn open_voting(&mut self, id: Id) -> Result<(), ToolError> {
        let answers = self
            .contenders(id)
            .await?
            .iter()
            .filter_map(|contender| contender.submitted_at)
            .count();
        if answers < 2 {
            return Err(invalid_transition(format!(
                "Voting needs two answers, and the battle has {answers}."
            ))
            .with_hint("Call submit_battle_run."));
        }
        let update = sql!(
            "UPDATE battles SET status = ?, voting_opened_at = ? WHERE id = ?",
            BattleStatus::Voting,
            Time::now().0,
            id
        );
        self.db.execute(update).await
    }

    async fn close(&mut self, id: Id) -> Result<(), ToolError> {
        let Scoreboard {
            judging_mode,
            standings,
            ..
        } = self.scoreboard(id).await?;
        let unscored: Vec<_> = standings
            .iter()
            .filter(|standing| standing.submitted_at.is_some() && standing.score.is_none())
            .map(|standing| standing.slot.as_str())
            .collect();
        if judging_mode == JudgingMode::AiJudge && !unscored.is_empty() {
            return Err(invalid_transition(format!(
                "These answers have no score yet: {}.",
                unscored.join(", ")
            ))
            .with_hint("Score each with submit_battle_vote."));
        }
        let winner = standings.first().map(|standing| standing.contender_id);
        let update = sql!(
            "UPDATE battles SET status = ?, winner_contender_id = ? WHERE id = ?",
            BattleStatus::Closed,
            winner,
            id
        );
        self.db.execute(update).await
    }
}
