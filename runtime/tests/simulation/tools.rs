//! The tools, which check each thing that they do against what has been done and said.

use std::{
    collections::{HashMap, HashSet},
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::time::sleep;
use toolrack::{Builder, Ctx, Server, Tool, ToolError};

use crate::world::World;

/// By label.
pub type Calls = HashMap<String, Call>;

#[derive(Default)]
pub struct Call {
    /// How often its function has started.
    runs: u32,
    /// How often it has got past its question, if it has one.
    pub effects: u32,
    stored_steps: HashSet<u64>,
    /// Whether a client has been told that it is over.
    pub has_ended: bool,
}

pub fn server(world: &Arc<World>, has_crashed: &Arc<AtomicBool>, has_export: bool) -> Builder {
    let tool = |name| Tool::new("jobs", name, "Works.").timeout(Duration::from_secs(300));
    let mut tools = vec![tool("pay").at_most_once(), tool("report").task()];
    tools.extend(has_export.then(|| tool("export").task().resume()));
    let builder = Server::builder().setting("MCP_SHUTDOWN_TIMEOUT_SECS", "1");
    tools.into_iter().fold(builder, |builder, tool| {
        let world = Arc::downgrade(world);
        let has_crashed = has_crashed.clone();
        let schema = json!({ "type": "object", "properties": { "plan": { "type": "object" } } });
        builder.tool(
            tool.input_schema(schema)
                .handler(move |ctx: Ctx, arguments: Value| {
                    let run = Run {
                        world: world.upgrade().unwrap(),
                        has_crashed: has_crashed.clone(),
                        label: arguments["plan"]["label"].as_str().unwrap().to_owned(),
                    };
                    async move { run.follow(&ctx, &arguments["plan"]).await }
                }),
        )
    })
}

struct Run {
    world: Arc<World>,
    has_crashed: Arc<AtomicBool>,
    label: String,
}

impl Run {
    async fn follow(&self, ctx: &Ctx, plan: &Value) -> Result<&'static str, ToolError> {
        self.unless_crashed().await;
        let number = self.with(|call| {
            call.runs += 1;
            call.runs
        });
        self.world.note(format!("{}: run {number}", self.label));
        if plan["asks"] == true {
            assert!(ctx.confirm("Sure?").await);
        }
        let effects = self.with(|call| {
            call.effects += 1;
            call.effects
        });
        match plan["tool"].as_str() {
            _ if effects == 1 => {}
            Some("export") => self.world.count("resumed"),
            Some("pay") => self.violate("its key runs twice"),
            _ => self.violate("it runs again without `resume`"),
        }
        for step in 0..plan["steps"].as_u64().unwrap() {
            let work = async {
                if self.with(|call| call.stored_steps.contains(&step)) {
                    self.violate("a finished step runs again");
                }
                self.act(number).await;
                sleep(Duration::from_secs(plan["step_secs"].as_u64().unwrap())).await;
                self.act(number).await;
                Ok(())
            };
            ctx.once(&step.to_string(), work).await?;
            self.act(number).await;
            self.with(|call| call.stored_steps.insert(step));
        }
        Ok("Done.")
    }

    async fn act(&self, number: u32) {
        self.unless_crashed().await;
        if self.with(|call| call.runs != number) {
            self.violate("two runs act at once");
        }
        if self.with(|call| call.has_ended) {
            self.violate("it acts after it has ended");
        }
    }

    async fn unless_crashed(&self) {
        if self.has_crashed.load(SeqCst) {
            pending().await
        }
    }

    fn with<T>(&self, change: impl FnOnce(&mut Call) -> T) -> T {
        let mut calls = self.world.calls.lock().unwrap();
        change(calls.entry(self.label.clone()).or_default())
    }

    fn violate(&self, what: &str) {
        self.world.violate(format!("{}: {what}", self.label));
    }
}
