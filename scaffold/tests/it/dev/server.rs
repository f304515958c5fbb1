use std::{env, fs::OpenOptions, io::Write, process};

use serde_json::Value;
use toolrack::{Ctx, Server, Tool};

fn record(effect: &str) {
    let file = OpenOptions::new().append(true).create(true).open("effects");
    file.unwrap().write_all(effect.as_bytes()).unwrap();
}

#[tokio::test]
#[ignore = "it is the server that the other tests start"]
async fn serve() {
    let (Ok(arguments), Ok(answer)) = (env::var("SERVER_ARGUMENTS"), env::var("SERVER_ANSWER"))
    else {
        return;
    };
    let tool = |name: &str| Tool::new("shop", name, "Is for a test.");
    let text = answer.clone();
    let builder =
        Server::builder()
            .tool(tool("answer").handler(move |_: Ctx, _: Value| std::future::ready(text.clone())))
            .tool(tool(&format!("only_in_{answer}")).handler(|_: Ctx, _: Value| async {}))
            .tool(tool("pay").handler(|_: Ctx, _: Value| async { record("paid;") }))
            .tool(tool("crash").handler(|_: Ctx, _: Value| async {
                record("crashed;");
                process::exit(3) as ()
            }))
            .tool(tool("ask").handler(|ctx: Ctx, _: Value| async move {
                ctx.confirm("Sure?").await.to_string()
            }))
            .tool(tool("wait").handler(|_: Ctx, _: Value| async {
                record("waiting;");
                while !std::path::Path::new("done").exists() {
                    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
                }
                "waited"
            }));
    let builder = match &*answer {
        "misconfigured" => builder.setting("MCP_MAX_DEPTH", "deep"),
        "exposed" => builder.setting("HOST", "192.0.2.1"),
        _ => builder,
    };
    // Like a program of its own, it has a subcommand for MCP.
    let mut arguments: Vec<_> = arguments.split(' ').collect();
    if arguments[0] != "mcp" {
        arguments.insert(0, "mcp");
    }
    let code = builder.run_cli_from(arguments).await;
    process::exit((code != process::ExitCode::SUCCESS).into());
}
