//! The tracker's own types and state, which the move does not touch.

use std::{collections::BTreeMap, sync::Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const INSTRUCTIONS: &str = "Search before you file a ticket.";
pub const SEARCH: &str = "Finds tickets by the words in their titles.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    /// The person's login.
    pub login: String,
    /// Their team.
    pub team: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Ticket {
    pub id: u32,
    pub title: String,
    pub priority: Priority,
    pub labels: Vec<String>,
    pub assignee: Option<Person>,
    pub open: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct NewTicket {
    /// One line that says what is wrong.
    pub title: String,
    /// How urgent it is.
    pub priority: Option<Priority>,
    /// Words to find it by.
    #[serde(default)]
    pub labels: Vec<String>,
    /// Who will work on it.
    pub assignee: Option<Person>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// Text that the title contains.
    pub query: String,
    /// The most tickets to return.
    #[schemars(range(min = 1, max = 50))]
    pub max_results: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    pub ids: Vec<u32>,
}

pub struct Board {
    tickets: Mutex<BTreeMap<u32, Ticket>>,
}

impl Board {
    /// A board that holds ticket 1.
    pub fn sample() -> Self {
        let board = Self {
            tickets: Mutex::default(),
        };
        let labels = vec!["kitchen".to_owned()];
        board.add(NewTicket {
            title: "The kettle leaks".into(),
            priority: None,
            labels,
            assignee: None,
        });
        board
    }

    pub fn add(&self, new: NewTicket) -> Ticket {
        let mut tickets = self.tickets.lock().unwrap();
        let id = tickets.last_key_value().map_or(1, |(id, _)| id + 1);
        let NewTicket {
            title,
            priority,
            labels,
            assignee,
        } = new;
        let ticket = Ticket {
            id,
            title,
            priority: priority.unwrap_or_default(),
            labels,
            assignee,
            open: true,
        };
        tickets.insert(id, ticket.clone());
        ticket
    }

    pub fn all(&self) -> Vec<Ticket> {
        self.tickets.lock().unwrap().values().cloned().collect()
    }

    pub fn get(&self, id: u32) -> Option<Ticket> {
        self.tickets.lock().unwrap().get(&id).cloned()
    }

    pub fn put(&self, ticket: Ticket) {
        self.tickets.lock().unwrap().insert(ticket.id, ticket);
    }

    pub fn remove(&self, id: u32) -> Option<Ticket> {
        self.tickets.lock().unwrap().remove(&id)
    }

    pub fn search(&self, search: &Search) -> Found {
        let matching = self
            .all()
            .into_iter()
            .filter(|ticket| ticket.title.contains(&search.query));
        Found {
            ids: matching
                .map(|ticket| ticket.id)
                .take(search.max_results.unwrap_or(10))
                .collect(),
        }
    }

    pub fn labels(&self) -> Vec<String> {
        self.all()
            .into_iter()
            .flat_map(|ticket| ticket.labels)
            .collect()
    }

    pub fn titles(&self) -> String {
        self.all()
            .iter()
            .map(|ticket| format!("#{} {}\n", ticket.id, ticket.title))
            .collect()
    }

    /// Panics for no people, so that the test has a panic to compare.
    pub fn share(&self, people: usize) -> usize {
        self.all().len() / people
    }

    /// A bar as long as the number of tickets, in SVG.
    pub fn chart(&self) -> Vec<u8> {
        let width = self.all().len();
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg"><rect width="{width}" height="1"/></svg>"#
        )
        .into_bytes()
    }
}
