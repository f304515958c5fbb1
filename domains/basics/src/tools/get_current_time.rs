use jiff::Timestamp;
use toolrack::prelude::*;

// A model has no clock. Tools are how it learns what was not in its training data, and one that
// needs no arguments has no parameters.

/// Gets the current date and time in UTC, in RFC 3339: `2030-01-31T09:30:00.250Z`.
#[mcp_tool(domain = "basics", read_only, open_world = false)]
async fn get_current_time() -> String {
    format!("{:.3}", Timestamp::now())
}
