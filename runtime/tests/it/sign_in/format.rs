//! The records, the tokens and the client id of format 1 keep working.

use base64::prelude::BASE64_STANDARD;
use toolrack::{
    Secret,
    sign_in::Account,
    store::{Key, Store, Write},
};

use super::*;

/// Nothing is sent to the account's service, since its token does not expire.
fn builder(store: &Arc<Spy>, origin: &str) -> Builder {
    let account = Account::new(
        "calendar",
        format!("{origin}/authorize"),
        format!("{origin}/token"),
    );
    exposed(store)
        .sign_in(own_login())
        .account(account.client("app", Secret::new(mock::SECRET)))
}

#[tokio::test]
async fn format_1_opens_and_a_newer_one_is_left_alone() {
    let fixture: Value = serde_json::from_str(include_str!("format-1.json")).unwrap();
    let text = |name: &str| fixture[name].as_str().unwrap();
    for format in [1, 2] {
        let store = Arc::<Spy>::default();
        let records: Vec<[String; 4]> = serde_json::from_value(fixture["records"].clone()).unwrap();
        for [kind, owner, id, value] in records {
            let mut value = BASE64_STANDARD.decode(value).unwrap();
            value[0] = format;
            let write = Write::new(value, Duration::from_secs(3600));
            drop(
                store
                    .inner
                    .put(&Key::new(kind.leak(), owner, id), None, write)
                    .await,
            );
        }
        let mut site = Site::start(builder(&store, text("service"))).await;
        site.client = text("client").to_owned();
        let repeated = site.refresh_with(text("replaced"), &[]).await;
        if format == 2 {
            assert_eq!(repeated.status, 503);
            assert!(store.written.lock().unwrap().is_empty());
            continue;
        }
        assert_eq!(repeated.field("refresh_token"), text("current"));
        assert_eq!(site.server.grants().await.unwrap()[0].owner, "user:ada");
        let tokens = site.refresh_with(text("current"), &[]).await;
        assert_eq!(site.call(&tokens, "read").await.text(), "user:ada");
        assert_eq!(
            site.call(&tokens, "token calendar").await.text(),
            "upstream-access-ada-2"
        );
        assert_eq!(
            site.refresh_with(text("revoked"), &[]).await.field("error"),
            "invalid_grant"
        );
    }
}
