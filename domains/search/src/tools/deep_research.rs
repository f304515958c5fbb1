use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::prelude::*;

use super::distinct;
use crate::{
    Search,
    deadline::in_time,
    methods::{
        attachments::{Attached, Attachment},
        research::{Findings, research},
    },
    output::{
        Report, TOKEN_BUDGET, all_failed, describe,
        markdown::{inline, link, quote},
    },
    services::openrouter::{Citation, OpenRouter},
};

#[derive(Deserialize, JsonSchema)]
struct Question {
    /// What you need to know and why, with what you know already.
    #[schemars(length(min = 10, max = 50_000))]
    question: String,
    /// Files for the model to read. Refused unless the server sets RESEARCH_FILES_ROOT.
    #[schemars(length(max = 20))]
    file_attachments: Option<Vec<Attachment>>,
}

/// Has a model search the web and answer each question, with its sources. Slow and billed by the
/// token. The answers of a call share a budget of 32,000 tokens.
#[mcp_tool(
    domain = "search",
    read_only,
    open_world,
    task,
    resume,
    requires = "OPENROUTER_API_KEY",
    timeout = Search::research_timeout,
    allow = ["verb"],
    example(
        "Research whether we should leave Postgres",
        questions = [
            {"question": "We keep 2 TB of events in Postgres, and reports are slow. When is ClickHouse the better choice?"}
        ]
    )
)]
async fn deep_research(
    search: &Search,
    openrouter: &OpenRouter,
    ctx: &Ctx,
    /// The questions. Each is answered by itself, so give each its own context.
    #[arg(min_len = 1, max_len = 10)]
    questions: Vec<Question>,
) -> Result<String, ToolError> {
    let steps = ctx.steps(questions.len());
    let max_tokens = openrouter.answer_tokens(TOKEN_BUDGET / questions.len());

    // Every file is read first, so that a refusal comes before anything is sent.
    let (mut labels, mut prompts, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for Question {
        question,
        file_attachments,
    } in questions
    {
        let attached = attach(search, file_attachments.unwrap_or_default()).await?;
        labels.push(inline(&question, 100));
        prompts.push(question + &attached.prompt);
        notes.push(attached.notes);
    }
    // Each answer is paid for, so a restart must not ask for it again.
    let jobs = prompts
        .iter()
        .enumerate()
        .map(|(index, prompt)| async move {
            let asked = async { Ok(in_time(ctx, research(openrouter, prompt, max_tokens)).await) };
            ctx.once(&format!("question {index}"), asked).await
        });
    let outcomes = steps.all("Researching", jobs.collect()).await;
    let outcomes: Vec<_> = outcomes.into_iter().collect::<Result<_, _>>()?;
    all_failed(&labels, &outcomes)?;

    let mut report = Report::new("Research");
    report.count("Questions", &outcomes);
    report.summary(format!("Token budget: {max_tokens} for each answer"));
    for (number, ((outcome, label), notes)) in (1..).zip(outcomes.iter().zip(labels).zip(notes)) {
        let heading = format!("{number}. {label}");
        match outcome {
            Ok(findings) => report.section_with_appendix(
                heading,
                answer(findings, notes),
                sources(&findings.completion.citations),
            ),
            Err(failure) => report.section(heading, format!("Failed. {}", describe(failure))),
        }
    }
    report
        .next_step("A model wrote these answers: read the sources behind the claims that matter.");
    report.next_step("Ask narrower questions about what is still open.");
    Ok(report.finish(ctx.elapsed()))
}

async fn attach(search: &Search, attachments: Vec<Attachment>) -> Result<Attached, ToolError> {
    match &search.files {
        _ if attachments.is_empty() => Ok(Attached::default()),
        Some(files) => files.attach(attachments).await,
        None => Err(ToolError::forbidden(
            "File attachments are off, because RESEARCH_FILES_ROOT is not set.",
        )
        .with_hint("Put the lines that matter into the question itself.")),
    }
}

fn answer(findings: &Findings, mut notes: Vec<String>) -> String {
    let completion = &findings.completion;
    notes.push(format!("Model: {}", inline(&completion.model, 100)));
    notes.extend(
        findings
            .first_failure
            .iter()
            .map(|failure| format!("The first model failed. {}", describe(failure))),
    );
    notes.extend(
        completion
            .tokens
            .map(|tokens| format!("Tokens used: {tokens}")),
    );
    notes.extend(
        completion
            .searches
            .map(|searches| format!("Web searches: {searches}")),
    );
    notes.extend(
        completion
            .cut
            .iter()
            .map(|cut| format!("The answer was {cut}. Ask fewer or narrower questions.")),
    );
    format!("- {}\n\n{}", notes.join("\n- "), quote(&completion.text, 0))
}

fn sources(citations: &[Citation]) -> String {
    if citations.is_empty() {
        return "No sources came with this answer, so it may rest on the model's memory alone."
            .into();
    }
    let sources = distinct(citations.iter().collect(), |citation| citation.url.clone());
    let lines = sources.iter().map(|source| {
        format!(
            "- Source: {} {}\n",
            link(&source.url),
            inline(&source.title, 150)
        )
    });
    lines.collect()
}
