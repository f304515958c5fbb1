//! An extension with a method of its own, `timer/count`, which reports progress as it goes.
//!
//! ```sh
//! cargo run --example extension -- stdio
//! ```

use std::time::Duration;

use toolrack::{
    Ctx, Extension, Server, ToolError,
    serde::Deserialize,
    serde_json::{Value, json},
    tokio,
};

#[derive(Deserialize)]
#[serde(crate = "toolrack::serde")]
struct Count {
    to: u8,
}

async fn count(ctx: Ctx, params: Count) -> Result<Value, ToolError> {
    ctx.require_scope("timer:use")?;
    for number in 1..=params.to {
        tokio::time::sleep(Duration::from_millis(10)).await;
        ctx.progress(number.into(), params.to.into(), "counting");
    }
    Ok(json!({ "counted": params.to }))
}

fn timer() -> Extension {
    Extension::new("com.example/timer").read_only_method("timer/count", count)
}

fn main() -> std::process::ExitCode {
    Server::builder()
        .name("timer", "1.0.0")
        .extension(timer())
        .run_main()
}

#[cfg(test)]
mod tests {
    use toolrack::{Caller, testing::TestClient};

    use super::*;

    async fn client() -> TestClient {
        Server::builder()
            .extension(timer())
            .test_client()
            .await
            .unwrap()
    }

    #[tokio::test]
    async fn the_method_is_advertised_and_served() {
        let client = client().await;
        let server = client.request("server/discover", json!({})).await.unwrap();
        assert!(server["capabilities"]["extensions"]["com.example/timer"].is_object());

        let result = client.request("timer/count", json!({ "to": 3 })).await;
        assert_eq!(result.unwrap()["counted"], 3);
    }

    #[tokio::test]
    async fn wrong_params_and_a_missing_scope_are_refused() {
        let client = client().await;
        let result = client.request("timer/count", json!({ "to": -1 })).await;
        assert_eq!(result.unwrap_err()["code"], -32602);

        let guest = client.as_caller(Caller::user("guest"));
        let result = guest.request("timer/count", json!({ "to": 1 })).await;
        assert_eq!(result.unwrap_err()["code"], 403);
    }
}
