//! A ticket tracker on rmcp's macros. `toolrack.rs` is its port, and `tests/it/migrating` compares the two.

mod board;

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use board::{Board, INSTRUCTIONS, NewTicket, Person, SEARCH, Search, Ticket};
use clap::Parser;
use rmcp::handler::server::{router::tool::ToolRouter, wrapper::Parameters};
use rmcp::model::{
    CallToolResult, ContentBlock, ErrorCode, GetPromptResult, Implementation,
    ListResourceTemplatesResult, ListResourcesResult, PaginatedRequestParams, PromptMessage,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ResourceTemplate, Role, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Json, RoleServer, ServerHandler, ServiceExt};
use rmcp::{prompt, prompt_handler, prompt_router, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
struct TicketId {
    /// The ticket's number.
    id: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Assignment {
    /// The ticket's number.
    id: u32,
    /// Who will work on it.
    to: Person,
}

#[derive(Deserialize, JsonSchema)]
struct Team {
    /// How many people there are.
    people: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Triage {
    /// The ticket's title.
    title: String,
    /// How the answer should sound.
    tone: Option<String>,
}

#[derive(Clone)]
struct Tracker {
    board: Arc<Board>,
    tool_router: ToolRouter<Self>,
}

#[tool_router]
impl Tracker {
    fn ticket(&self, id: u32) -> Result<Ticket, ErrorData> {
        self.board.get(id).ok_or_else(|| {
            ErrorData::resource_not_found("No such ticket.", Some(json!({ "id": id })))
        })
    }

    #[tool(description = "Files a ticket.")]
    async fn create_ticket(
        &self,
        Parameters(new): Parameters<NewTicket>,
    ) -> Result<Json<Ticket>, ErrorData> {
        if new.title.is_empty() {
            return Err(ErrorData::invalid_params(
                "The title is empty.",
                Some(json!({ "field": "title" })),
            ));
        }
        Ok(Json(self.board.add(new)))
    }

    /// Gives a ticket's title.
    #[tool(annotations(read_only_hint = true))]
    async fn get_ticket(
        &self,
        Parameters(TicketId { id }): Parameters<TicketId>,
    ) -> Result<CallToolResult, ErrorData> {
        Ok(CallToolResult::success(vec![ContentBlock::text(
            self.ticket(id)?.title,
        )]))
    }

    #[tool(name = "tickets.search", description = SEARCH, annotations(title = "Search", read_only_hint = true))]
    async fn search(&self, Parameters(search): Parameters<Search>) -> CallToolResult {
        let found = self.board.search(&search);
        let mut result = CallToolResult::success(vec![ContentBlock::text(format!(
            "Found {}.",
            found.ids.len()
        ))]);
        result.structured_content = Some(json!(found));
        result
    }

    #[tool(
        description = "Closes a ticket.",
        annotations(destructive_hint = false)
    )]
    async fn close_ticket(
        &self,
        Parameters(TicketId { id }): Parameters<TicketId>,
    ) -> Result<CallToolResult, ErrorData> {
        let ticket = self.ticket(id)?;
        if !ticket.open {
            return Ok(CallToolResult::error(vec![ContentBlock::text(
                "It is already closed.",
            )]));
        }
        self.board.put(Ticket {
            open: false,
            ..ticket
        });
        Ok(CallToolResult::success(vec![ContentBlock::text("Closed.")]))
    }

    #[tool(description = "Gives a ticket to somebody.")]
    async fn assign_ticket(
        &self,
        Parameters(Assignment { id, to }): Parameters<Assignment>,
    ) -> Result<CallToolResult, ErrorData> {
        let ticket = self.ticket(id)?;
        if !ticket.open {
            return Err(ErrorData::new(
                ErrorCode(-32050),
                "The ticket is closed.",
                None,
            ));
        }
        if let Some(assignee) = ticket.assignee {
            return Ok(CallToolResult::structured_error(
                json!({ "taken_by": assignee.login }),
            ));
        }
        let reply = json!({ "id": id, "login": to.login });
        self.board.put(Ticket {
            assignee: Some(to),
            ..ticket
        });
        Ok(CallToolResult::structured(reply))
    }

    #[tool(
        description = "Deletes a ticket.",
        annotations(destructive_hint = true)
    )]
    async fn delete_ticket(
        &self,
        Parameters(TicketId { id }): Parameters<TicketId>,
    ) -> Result<(), String> {
        self.board
            .remove(id)
            .map(drop)
            .ok_or_else(|| format!("There is no ticket {id}."))
    }

    #[tool(description = "Lists the labels in use.")]
    fn list_labels(&self) -> Json<Vec<String>> {
        Json(self.board.labels())
    }

    #[tool(description = "Draws the number of tickets.")]
    async fn draw_chart(&self) -> CallToolResult {
        let image =
            ContentBlock::image(BASE64_STANDARD.encode(self.board.chart()), "image/svg+xml");
        CallToolResult::success(vec![ContentBlock::text("All tickets:"), image])
    }

    #[tool(description = "Divides the tickets among a team.")]
    async fn divide_tickets(&self, Parameters(Team { people }): Parameters<Team>) -> String {
        format!("{} each.", self.board.share(people))
    }

    #[tool(description = "Exports the board.")]
    async fn export_board(&self) -> Result<String, ErrorData> {
        Err(ErrorData::internal_error("The archive is offline.", None))
    }
}

#[prompt_router]
impl Tracker {
    #[prompt(description = "Asks how urgent a ticket is.")]
    async fn triage(
        &self,
        Parameters(Triage { title, tone }): Parameters<Triage>,
    ) -> Result<GetPromptResult, ErrorData> {
        if title.is_empty() {
            return Err(ErrorData::invalid_params("The title is empty.", None));
        }
        let question = format!(
            "How urgent is \"{title}\"? Be {}.",
            tone.as_deref().unwrap_or("brief")
        );
        let messages = vec![
            PromptMessage::new_text(Role::User, question),
            PromptMessage::new_text(Role::Assistant, "It is"),
        ];
        Ok(GetPromptResult::new(messages).with_description(format!("Triage of {title}")))
    }
}

#[tool_handler(router = self.tool_router)]
#[prompt_handler]
impl ServerHandler for Tracker {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_resources()
            .enable_tools()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("tracker", "1.2.0"))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let board = Resource::new("tracker://board", "The board")
            .with_description("Every ticket.")
            .with_mime_type("text/plain");
        let chart = Resource::new("tracker://chart", "Chart")
            .with_description("The chart.")
            .with_mime_type("image/svg+xml");
        Ok(ListResourcesResult::with_all_items(vec![board, chart]))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let ticket = ResourceTemplate::new("tracker://tickets/{id}", "ticket")
            .with_description("One ticket.");
        Ok(ListResourceTemplatesResult::with_all_items(vec![ticket]))
    }

    async fn read_resource(
        &self,
        ReadResourceRequestParams { uri, .. }: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if uri == "tracker://chart" {
            let chart = ResourceContents::blob(BASE64_STANDARD.encode(self.board.chart()), uri);
            return Ok(ReadResourceResult::new(vec![chart.with_mime_type("image/svg+xml")]).into());
        }
        let text = if uri == "tracker://board" {
            self.board.titles()
        } else if let Some(id) = uri
            .strip_prefix("tracker://tickets/")
            .and_then(|id| id.parse().ok())
        {
            self.ticket(id)?.title
        } else {
            return Err(ErrorData::resource_not_found(
                "No such resource.",
                Some(json!({ "uri": uri })),
            ));
        };
        Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri)]).into())
    }
}

#[derive(Parser)]
enum Command {
    /// Prints the tickets.
    Titles,
    /// Serves MCP on stdio.
    Mcp,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let board = Board::sample();
    match Command::parse() {
        Command::Titles => print!("{}", board.titles()),
        Command::Mcp => {
            let tracker = Tracker {
                board: Arc::new(board),
                tool_router: Tracker::tool_router(),
            };
            tracker
                .serve(rmcp::transport::stdio())
                .await?
                .waiting()
                .await?;
        }
    }
    Ok(())
}
