//! The layout that every tool's result shares: summary, data, next steps.

use std::time::Duration;

use toolrack::ToolError;

use super::{
    fair_shares,
    markdown::{head, inline},
};
use crate::failure::Failure;

/// The most that one result holds, and that one call asks of models.
pub const TOKEN_BUDGET: usize = 32_000;
/// Tokens are estimated at four bytes each.
const BYTE_BUDGET: usize = TOKEN_BUDGET * 4;

const CUT_SUMMARY: &str =
    "- Cut to fit the budget of 32,000 tokens. Ask for fewer items to see more of each.\n";
const CUT_MARK: &str = "\n\n*Cut here to fit the token budget.*";

pub struct Report {
    title: &'static str,
    summary: Vec<String>,
    sections: Vec<Section>,
    next_steps: Vec<String>,
    is_cut: bool,
}

struct Section {
    heading: String,
    body: String,
    /// Follows the body, and is shortened apart from it.
    appendix: String,
}

impl Report {
    pub fn new(title: &'static str) -> Self {
        Self {
            title,
            summary: Vec::new(),
            sections: Vec::new(),
            next_steps: Vec::new(),
            is_cut: false,
        }
    }

    /// The bytes that the bodies of this many sections can count on, together.
    pub fn room(sections: usize) -> usize {
        BYTE_BUDGET.saturating_sub(2_000 + sections * 650)
    }

    /// Adds the summary line that counts the outcomes.
    pub fn count<T>(&mut self, items: &str, outcomes: &[Result<T, Failure>]) {
        let total = outcomes.len();
        let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
        self.summary(format!(
            "{items}: {total} ({} succeeded, {failed} failed)",
            total - failed
        ));
    }

    pub fn summary(&mut self, line: impl Into<String>) {
        self.summary.push(line.into());
    }

    pub fn section(&mut self, heading: impl Into<String>, body: String) {
        self.section_with_appendix(heading, body, String::new());
    }

    /// A section whose end, such as a list of sources, survives when a long body is cut.
    pub fn section_with_appendix(
        &mut self,
        heading: impl Into<String>,
        body: String,
        appendix: String,
    ) {
        self.sections.push(Section {
            heading: heading.into(),
            body,
            appendix,
        });
    }

    /// Says that a tool has itself shortened sections to fit their [`room`](Self::room).
    pub fn mark_cut(&mut self) {
        self.is_cut = true;
    }

    pub fn next_step(&mut self, step: impl Into<String>) {
        self.next_steps.push(step.into());
    }

    /// The Markdown. Over budget, the longest sections are cut, and the rest stay whole.
    pub fn finish(self, elapsed: Duration) -> String {
        let mut text = format!("# {}\n\n{}", self.title, bullets(&self.summary));
        let ending = format!(
            "\n## Next steps\n\n{}\n*Took {:.1} s.*\n",
            bullets(&self.next_steps),
            elapsed.as_secs_f64()
        );

        let parts = || {
            self.sections
                .iter()
                .flat_map(|s| [s.body.trim_end(), s.appendix.trim_end()])
        };
        let wants: Vec<usize> = parts().map(str::len).collect();
        let headings: usize = self
            .sections
            .iter()
            .map(|s| s.heading.len() + "\n## \n".len())
            .sum();
        let marks = parts().filter(|part| !part.is_empty()).count() * (CUT_MARK.len() + 2);
        let frame = text.len() + CUT_SUMMARY.len() + headings + marks + ending.len();
        let shares = fair_shares(&wants, BYTE_BUDGET.saturating_sub(frame));
        if self.is_cut || shares != wants {
            text.push_str(CUT_SUMMARY);
        }

        let mut shown = parts().zip(shares);
        for section in &self.sections {
            text.push_str(&format!("\n## {}\n", section.heading));
            for (part, share) in shown.by_ref().take(2).filter(|(part, _)| !part.is_empty()) {
                let mark = if share < part.len() { CUT_MARK } else { "" };
                text.push_str(&format!("\n{}{mark}\n", head(part, share)));
            }
        }
        text + &ending
    }
}

fn bullets(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {line}\n")).collect()
}

/// A failure as one line of Markdown.
pub fn describe(failure: &Failure) -> String {
    format!("{}: {}", failure.code.name(), inline(&failure.message, 800))
}

/// The call's error if every item failed. `labels` name the items, in Markdown.
pub fn all_failed<T>(labels: &[String], outcomes: &[Result<T, Failure>]) -> Result<(), ToolError> {
    let failures: Option<Vec<&Failure>> = outcomes
        .iter()
        .map(|outcome| outcome.as_ref().err())
        .collect();
    let Some(failures @ [first, ..]) = failures.as_deref() else {
        return Ok(());
    };
    let is_fault = failures.iter().any(|failure| failure.is_fault);
    if failures
        .iter()
        .all(|failure| failure.message == first.message)
    {
        return Err(Failure::new(first.code, inline(&first.message, 800))
            .with_fault(is_fault)
            .into());
    }
    let lead = failures
        .iter()
        .find(|failure| failure.code.is_account())
        .unwrap_or(first);
    let each = BYTE_BUDGET / failures.len() - 40;
    let mut message = format!("All {} items failed.", failures.len());
    for (label, failure) in labels.iter().zip(failures) {
        message.push_str(head(&format!("\n- {label}: {}", describe(failure)), each));
    }
    Err(Failure::new(lead.code, message).with_fault(is_fault).into())
}
