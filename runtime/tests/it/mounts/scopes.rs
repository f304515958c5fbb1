//! What `Caller::has_scope` answers in a mount, and once the caller has left it.

use std::sync::Mutex;

use serde_json::json;
use toolrack::{Builder, Server, prelude::*};

#[mcp_domain]
#[derive(Default)]
struct Kiln {
    last_caller: Mutex<Option<Caller>>,
}

struct IsAdmin(bool);

impl FromCall for IsAdmin {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        Ok(Self(ctx.caller().has_scope("kiln:admin")))
    }
}

#[mcp_tools]
impl Kiln {
    /// Says what each way to the caller makes of their scopes.
    #[mcp_tool]
    async fn check_kiln_admin(&self, caller: &Caller, is_admin: &IsAdmin) -> String {
        *self.last_caller.lock().unwrap() = Some(caller.clone());
        let [own, shared] = ["kiln:admin", "audit:read"].map(|scope| caller.has_scope(scope));
        format!("{own} {} {shared}", is_admin.0)
    }

    /// Fires the kiln.
    #[mcp_tool(scope = "kiln:admin")]
    async fn fire_kiln(&self) {}
}

fn kilns() -> Builder {
    Server::builder()
        .without_environment()
        .domains(["kiln", "trial"])
        .mount("trial", Kiln::default())
}

fn holder_of(scope: &str) -> Caller {
    Caller::user("ada").with_scopes([scope, "audit:read"])
}

#[tokio::test]
async fn has_scope_asks_about_the_instance_that_was_called() {
    let client = kilns().test_client().await.unwrap();
    for (held, tool, expected) in [
        ("kiln:admin", "check_kiln_admin", "true true true"),
        ("kiln:admin", "trial_check_kiln_admin", "false false true"),
        ("kiln:*", "trial_check_kiln_admin", "false false true"),
        ("trial:admin", "trial_check_kiln_admin", "true true true"),
        ("trial:*", "check_kiln_admin", "false false true"),
    ] {
        let result = client
            .as_caller(holder_of(held))
            .call(tool, json!({}))
            .await;
        assert_eq!(result.text(), expected, "{held} {tool}");
    }
}

#[tokio::test]
async fn a_caller_who_is_taken_out_of_a_mount_gains_nothing_in_the_first_instance() {
    let client = kilns().test_client().await.unwrap();
    let server = client.server();
    let tester = client.as_caller(holder_of("trial:admin"));
    tester.call("trial_check_kiln_admin", json!({})).await;
    let trial = server.mounted_state::<Kiln>("trial").unwrap();
    let kept = trial.last_caller.lock().unwrap().take().unwrap();
    assert!(kept.has_scope("kiln:admin"));

    let client = server.client_as(kept);
    let refused = client.call("fire_kiln", json!({})).await.unwrap_err();
    assert!(refused.to_string().contains("kiln:admin"), "{refused}");
    client.call("trial_fire_kiln", json!({})).await.unwrap();
    let checked = client.call("check_kiln_admin", json!({})).await.unwrap();
    assert_eq!(checked.text(), "false false true");
}
