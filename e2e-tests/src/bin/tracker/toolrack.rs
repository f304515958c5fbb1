//! `rmcp.rs`, ported by following `docs/migrating.md`.

mod board;

use std::{ffi::OsString, process::ExitCode};

use board::{Board, Found, INSTRUCTIONS, NewTicket, Person, SEARCH, Search, Ticket};
use clap::Parser;
use serde_json::{Map, Value, json};
use toolrack::{Image, Server, prelude::*};

toolrack::link!();

#[mcp_domain(instructions = INSTRUCTIONS)]
struct Tracker {
    board: Board,
}

#[mcp_tools]
impl Tracker {
    fn ticket(&self, id: u32) -> Result<Ticket, ToolError> {
        self.board.get(id).ok_or_else(|| {
            ToolError::protocol(-32002, "No such ticket.", Some(json!({ "id": id })))
        })
    }

    #[mcp_tool(description = "Files a ticket.")]
    async fn create_ticket(
        &self,
        #[arg(flatten)] new: NewTicket,
    ) -> Result<Json<Ticket>, ToolError> {
        if new.title.is_empty() {
            return Err(ToolError::protocol(
                -32602,
                "The title is empty.",
                Some(json!({ "field": "title" })),
            ));
        }
        Ok(Json(self.board.add(new)))
    }

    /// Gives a ticket's title.
    #[mcp_tool(read_only)]
    async fn get_ticket(
        &self,
        /// The ticket's number.
        id: u32,
    ) -> Result<String, ToolError> {
        Ok(self.ticket(id)?.title)
    }

    #[mcp_tool(name = "tickets.search", description = SEARCH, title = "Search", read_only)]
    async fn search(&self, #[arg(flatten)] search: Search) -> (String, Json<Found>) {
        let found = self.board.search(&search);
        (format!("Found {}.", found.ids.len()), Json(found))
    }

    #[mcp_tool(description = "Closes a ticket.", destructive = false)]
    async fn close_ticket(
        &self,
        /// The ticket's number.
        id: u32,
    ) -> Result<&'static str, ToolError> {
        let ticket = self.ticket(id)?;
        if !ticket.open {
            return Err(ToolError::new("CLOSED", "").with_text("It is already closed."));
        }
        self.board.put(Ticket {
            open: false,
            ..ticket
        });
        Ok("Closed.")
    }

    #[mcp_tool(description = "Gives a ticket to somebody.")]
    async fn assign_ticket(
        &self,
        /// The ticket's number.
        id: u32,
        /// Who will work on it.
        to: Person,
    ) -> Result<Json<Map<String, Value>>, ToolError> {
        let ticket = self.ticket(id)?;
        if !ticket.open {
            return Err(ToolError::protocol(-32050, "The ticket is closed.", None));
        }
        if let Some(assignee) = ticket.assignee {
            let value = json!({ "taken_by": assignee.login });
            return Err(ToolError::new("TAKEN", "")
                .with_text(value.to_string())
                .with_details(value));
        }
        let reply = serde_json::from_value(json!({ "id": id, "login": to.login }))?;
        self.board.put(Ticket {
            assignee: Some(to),
            ..ticket
        });
        Ok(Json(reply))
    }

    #[mcp_tool(description = "Deletes a ticket.", destructive)]
    async fn delete_ticket(
        &self,
        /// The ticket's number.
        id: u32,
    ) -> Result<Vec<Content>, ToolError> {
        let missing =
            || ToolError::new("NOT_FOUND", "").with_text(format!("There is no ticket {id}."));
        self.board
            .remove(id)
            .map(|_| Vec::new())
            .ok_or_else(missing)
    }

    #[mcp_tool(description = "Lists the labels in use.")]
    fn list_labels(&self) -> Json<Vec<String>> {
        Json(self.board.labels())
    }

    #[mcp_tool(description = "Draws the number of tickets.")]
    async fn draw_chart(&self) -> Vec<Content> {
        vec![
            "All tickets:".into(),
            Image::new(self.board.chart(), "image/svg+xml").into(),
        ]
    }

    #[mcp_tool(description = "Divides the tickets among a team.")]
    async fn divide_tickets(
        &self,
        /// How many people there are.
        people: usize,
    ) -> String {
        format!("{} each.", self.board.share(people))
    }

    #[mcp_tool(description = "Exports the board.")]
    async fn export_board(&self) -> Result<String, ToolError> {
        Err(ToolError::protocol(-32603, "The archive is offline.", None))
    }

    #[mcp_prompt(description = "Asks how urgent a ticket is.")]
    async fn triage(
        &self,
        /// The ticket's title.
        title: String,
        /// How the answer should sound.
        tone: Option<String>,
    ) -> Result<Vec<Message>, ToolError> {
        if title.is_empty() {
            return Err(ToolError::protocol(-32602, "The title is empty.", None));
        }
        let question = format!(
            "How urgent is \"{title}\"? Be {}.",
            tone.as_deref().unwrap_or("brief")
        );
        Ok(vec![Message::user(question), Message::assistant("It is")])
    }

    /// Every ticket.
    #[mcp_resource(uri = "tracker://board", name = "The board")]
    async fn read_board(&self) -> String {
        self.board.titles()
    }

    /// The chart.
    #[mcp_resource(uri = "tracker://chart", name = "Chart", mime_type = "image/svg+xml")]
    async fn read_chart(&self) -> Vec<u8> {
        self.board.chart()
    }

    /// One ticket.
    #[mcp_resource(uri = "tracker://tickets/{id}", name = "ticket")]
    async fn read_ticket(&self, id: u32) -> Result<String, ToolError> {
        Ok(self.ticket(id)?.title)
    }
}

#[derive(Parser)]
enum Command {
    /// Prints the tickets.
    Titles,
    /// Serves MCP on stdio.
    #[command(disable_help_flag = true)]
    Mcp {
        #[arg(allow_hyphen_values = true)]
        rest: Vec<OsString>,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let board = Board::sample();
    match Command::parse() {
        Command::Titles => {
            print!("{}", board.titles());
            ExitCode::SUCCESS
        }
        Command::Mcp { rest } => {
            let server = Server::builder()
                .name("tracker", "1.2.0")
                .state(Tracker { board })
                .stdio_by_default();
            server
                .run_cli_from(["mcp".into()].into_iter().chain(rest))
                .await
        }
    }
}
