//! Serves the tools of the file `TOOLS`, a JSON object from names to descriptions.

use std::{collections::BTreeMap, env, error::Error, fs, process::ExitCode};

use toolrack::{
    Ctx, Server, Tool,
    serde_json::{self, Value},
};

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let tools: BTreeMap<String, String> = serde_json::from_slice(&fs::read(env::var("TOOLS")?)?)?;
    let mut builder = Server::builder().setting("MCP_TOOL_SEARCH", "true");
    for (name, description) in tools {
        let tool = Tool::new("bench", name, description);
        builder = builder.tool(tool.handler(|_: Ctx, _: Value| async {}));
    }
    Ok(builder.run_cli().await)
}
