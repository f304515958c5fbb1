//! Serves the tools of the file `TOOLS`. That is a JSON object from each name to a description and the
//! requests of its examples.

use std::{collections::BTreeMap, env, error::Error, fs, process::ExitCode};

use toolrack::{
    Ctx, Server, Tool,
    serde_json::{self, Value, json},
};

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let tools: BTreeMap<String, (String, Vec<String>)> =
        serde_json::from_slice(&fs::read(env::var("TOOLS")?)?)?;
    let mut builder = Server::builder().setting("MCP_TOOL_SEARCH", "true");
    for (name, (description, requests)) in tools {
        let mut tool = Tool::new("bench", name, description);
        for request in requests {
            tool = tool.example(request, json!({}));
        }
        builder = builder.tool(tool.handler(|_: Ctx, _: Value| async {}));
    }
    Ok(builder.run_cli().await)
}
