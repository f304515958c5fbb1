//! The tools that the tests call.

use std::{
    io,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use futures_util::stream;
use tokio::io::AsyncReadExt;
use toolrack::prelude::*;

/// Takes files.
#[mcp_domain]
#[derive(Default)]
pub struct Inbox {
    pub runs: AtomicUsize,
    pub is_slow: AtomicBool,
    /// How many calls hold a file in memory, and the most that ever have.
    pub holding: AtomicUsize,
    pub most_holding: AtomicUsize,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Claim {
    #[schemars(extend("x-max-size" = "7 B"))]
    receipt: Upload,
}

async fn describe(file: &Upload) -> Result<String, ToolError> {
    let mut text = String::new();
    file.reader().read_to_string(&mut text).await?;
    Ok(format!(
        "{} {} {} {text}",
        file.name(),
        file.media_type(),
        file.size()
    ))
}

#[mcp_tools]
impl Inbox {
    /// Reads any file.
    #[mcp_tool(read_only)]
    async fn read_file(&self, file: Upload) -> Result<String, ToolError> {
        self.runs.fetch_add(1, SeqCst);
        describe(&file).await
    }

    /// Reads a small table.
    #[mcp_tool(read_only)]
    async fn read_table(
        &self,
        #[arg(max_size = "10 B", accept = "text/csv, .tsv")] table: Upload,
    ) -> Result<String, ToolError> {
        self.runs.fetch_add(1, SeqCst);
        describe(&table).await
    }

    /// Reads files in every other place.
    #[mcp_tool(read_only)]
    async fn read_many(
        &self,
        #[arg(max_size = "7 B", alias = "front")] cover: Option<Upload>,
        #[arg(max_size = "5 B", accept = "image/*")] pages: Vec<Upload>,
        claim: Option<Claim>,
    ) -> Result<String, ToolError> {
        let mut texts = Vec::new();
        for file in cover
            .into_iter()
            .chain(pages)
            .chain(claim.map(|it| it.receipt))
        {
            texts.push(file.text().await?);
        }
        Ok(texts.join("+"))
    }

    /// Measures a file on a thread of its own.
    #[mcp_tool(read_only)]
    fn measure_file(&self, file: Upload) -> u64 {
        file.size()
    }

    /// Holds a whole file for a moment.
    #[mcp_tool(read_only)]
    async fn hold_file(&self, file: Upload) -> Result<usize, ToolError> {
        let bytes = file.bytes().await?;
        self.most_holding
            .fetch_max(self.holding.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        self.holding.fetch_sub(1, SeqCst);
        Ok(bytes.len())
    }

    /// Asks before it reads.
    #[mcp_tool]
    async fn confirm_file(&self, ctx: &Ctx, file: Upload) -> Result<String, ToolError> {
        assert!(ctx.confirm("Read it?").await);
        describe(&file).await
    }

    /// Files an invoice.
    #[mcp_tool(at_most_once)]
    async fn file_invoice(&self, ctx: &Ctx, file: Upload) -> Result<String, ToolError> {
        ctx.require_scope("invoices")?;
        self.runs.fetch_add(1, SeqCst);
        describe(&file).await
    }

    /// Copies a file, however long that takes.
    #[mcp_tool(task, resume)]
    async fn archive_file(&self, file: Upload) -> Download {
        self.runs.fetch_add(1, SeqCst);
        if self.is_slow.load(SeqCst) {
            std::future::pending::<()>().await;
        }
        Download::from_stream(file.name(), "", file.stream())
    }
}

/// Returns files.
#[mcp_domain]
pub struct Outbox;

/// Makes a file of a text, repeated.
#[mcp_tool(domain = Outbox, read_only)]
async fn export_text(
    name: String,
    media_type: Option<String>,
    text: String,
    times: Option<usize>,
) -> Result<Download, ToolError> {
    let media_type = media_type.unwrap_or_default();
    Ok(Download::from_bytes(
        &name,
        &media_type,
        text.repeat(times.unwrap_or(1)),
    ))
}

/// Makes a file of pieces of a megabyte.
#[mcp_tool(domain = Outbox, read_only)]
async fn export_stream(pieces: usize, fails: bool) -> Download {
    let pieces = (0..pieces).map(|_| Ok(vec![b'x'; 1_000_000]));
    let failure = fails.then(|| Err(io::Error::other("the disk is on fire")));
    Download::from_stream("big.bin", "", stream::iter(pieces.chain(failure)))
}

/// Returns a file that is gone by the time it is stored, beside other content.
#[mcp_tool(domain = Outbox, read_only)]
async fn export_temporary() -> Result<Vec<Content>, ToolError> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, "fleeting")?;
    let download = Download::from_path(file.path()).named("note.txt", "");
    Ok(vec![
        "Before.".into(),
        download.into_content(),
        "After.".into(),
    ])
}

/// Returns a file beside data.
#[mcp_tool(domain = Outbox, read_only)]
async fn export_path(path: String) -> (Download, Json<u32>) {
    (Download::from_path(path), Json(7))
}

/// Has no file.
#[mcp_domain]
pub struct Plain;

/// Greets.
#[mcp_tool(domain = Plain, read_only)]
async fn say_hello() -> String {
    "Hello.".to_owned()
}
