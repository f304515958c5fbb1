use toolrack::prelude::*;

// The doc comments below are written for the model: they become the descriptions of the tool and
// of its arguments. `read_only` tells the client that a call changes nothing, so it may skip
// asking the user for permission. `open_world = false` says that it reaches nothing outside.

/// Adds two numbers, as 64-bit floating point.
#[mcp_tool(domain = "basics", read_only, open_world = false)]
async fn add_numbers(
    /// The first addend.
    a: f64,
    /// The second addend.
    b: f64,
) -> Result<f64, ToolError> {
    let sum = a + b;
    if !sum.is_finite() {
        // JSON has no infinity. A `ToolError` reaches the model as a result marked `isError`, so
        // it can read what went wrong and try something else.
        return Err(ToolError::bad_input(
            "The sum is out of range: it must be within ±1.79e308.",
        ));
    }
    // A number goes out twice: as text for the model, and as `{"result": 3.0}` for programs.
    Ok(sum)
}
