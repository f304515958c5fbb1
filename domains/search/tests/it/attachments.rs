use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolrack::testing::{TestClient, TestResult};

use crate::support::*;

/// A root of attachments, itself hidden, with `private.txt` beside it.
struct Folder {
    services: Services,
    client: TestClient,
    root: PathBuf,
    parent: TempDir,
}

impl Folder {
    async fn new() -> Self {
        let parent = TempDir::new().unwrap();
        let root = parent.path().join(".root");
        fs::create_dir_all(root.join("src")).unwrap();
        fs::write(parent.path().join("private.txt"), "private").unwrap();
        let services = Services::start().await;
        services.on(CHAT, ok(completion("Yes."))).await;
        let client = services
            .client_with(&[("RESEARCH_FILES_ROOT", root.to_str().unwrap())])
            .await;
        Self {
            services,
            client,
            root,
            parent,
        }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.root.join(name), bytes).unwrap();
    }

    /// The result, and the prompt that the model got.
    async fn send(&self, attachments: Value) -> (String, String) {
        let question = json!({ "question": "Is this right?", "file_attachments": attachments });
        let text = success(
            &self
                .client
                .call("deep_research", json!({ "questions": [question] }))
                .await,
        );
        let sent = self.services.bodies(CHAT).await.pop().unwrap();
        (
            text,
            sent["messages"][1]["content"].as_str().unwrap().to_owned(),
        )
    }
}

/// Attaches to the second of two questions, so that a late refusal would show as a request.
async fn attach_late(client: &TestClient, attachments: Value) -> TestResult {
    let questions = json!([{ "question": "A plain question" }, { "question": "Is this right?", "file_attachments": attachments }]);
    client
        .call("deep_research", json!({ "questions": questions }))
        .await
}

#[tokio::test]
async fn attachments_are_off_without_a_root() {
    let services = Services::start().await;
    let result = attach_late(&services.client().await, json!([{ "path": "Cargo.toml" }])).await;
    assert_has(&failure(&result, "FORBIDDEN"), &["RESEARCH_FILES_ROOT"]);
    assert!(services.requests("/").await.is_empty());
}

#[tokio::test]
async fn chosen_lines_are_sent_numbered() {
    let folder = Folder::new().await;
    folder.write("src/a.rs", "one\n```\nthree\nfour\n");
    let absolute = folder.root.join("src/a.rs");
    let (_, prompt) = folder
        .send(json!([
            { "path": "src/a.rs", "start_line": 2, "end_line": 3, "description": "The parser." },
            { "path": absolute, "start_line": 4, "end_line": 99 },
        ]))
        .await;
    assert_has(
        &prompt,
        &[
            "Is this right?",
            "src/a.rs",
            "The parser.",
            "```\n2: ```\n3: three\n```",
            "```\n4: four\n```",
        ],
    );
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let folder = Folder::new().await;
    let text = "Le café est très chaud.\n\nVoilà l'été.\n";
    let saved = [
        text.as_bytes().to_vec(),
        text.trim_end().into(),
        format!("{text}\n  \n").into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        format!("\u{feff}{text}").into(),
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        encoding_rs::WINDOWS_1252.encode(text).0.into(),
    ];
    for bytes in saved {
        folder.write("a.txt", bytes);
        let (_, prompt) = folder.send(json!([{ "path": "a.txt" }])).await;
        assert_has(
            &prompt,
            &["```\n1: Le café est très chaud.\n2: \n3: Voilà l'été.\n```"],
        );
    }
}

#[tokio::test]
async fn what_is_left_out_is_told_to_model_and_caller() {
    let folder = Folder::new().await;
    folder.write("long.txt", "x\n".repeat(700));
    let (text, prompt) = folder.send(json!([{ "path": "long.txt" }, { "path": "no/such.txt" }, { "path": "long.txt", "start_line": 701 }])).await;
    for told in [&text, &prompt] {
        assert_has(
            told,
            &[
                "Lines 501 to 600 were left out",
                "no/such.txt",
                "no such file",
                "it has 700 lines",
            ],
        );
    }
    assert_has(&prompt, &["\n500: x\n601: x\n", "700: x\n```"]);
}

#[tokio::test]
async fn the_servers_keys_are_not_passed_on() {
    let folder = Folder::new().await;
    folder.write("notes.txt", format!("SERPER_API_KEY={SERPER_KEY}"));
    assert_has(
        &folder.send(json!([{ "path": "notes.txt" }])).await.1,
        &["SERPER_API_KEY=[secret]"],
    );
}

#[tokio::test]
async fn hidden_files_and_private_keys_are_refused() {
    let folder = Folder::new().await;
    fs::create_dir(folder.root.join(".git")).unwrap();
    let named = [
        ".env",
        ".ENV.local",
        "src/.npmrc",
        ".git/config",
        "Prod.ENV",
        "ID_RSA",
        "id_ed25519_work",
        "tls.Key",
    ];
    let mut files = named.map(|name| (name, "PASSWORD=1".to_owned())).to_vec();
    let begin = |kind: &str| format!("A line.\n-----BEGIN {kind}-----\nAAAA");
    files.extend([
        ("tls.pem", begin("RSA PRIVATE KEY")),
        ("deploy", begin("OPENSSH PRIVATE KEY")),
        ("backup.asc", begin("PGP PRIVATE KEY BLOCK")),
        (
            "account.json",
            json!({ "key": begin("private key") }).to_string(),
        ),
        ("putty.txt", "PuTTY-User-Key-File-3: ssh-rsa".to_owned()),
    ]);
    for (name, text) in files {
        folder.write(name, text);
        let mut paths = vec![
            name.into(),
            format!("src/../{name}").into(),
            folder.root.join(name),
        ];
        #[cfg(unix)]
        {
            let link = folder
                .root
                .join(format!("link-{}.txt", name.replace('/', "-")));
            std::os::unix::fs::symlink(name, &link).unwrap();
            paths.push(link);
        }
        for path in paths {
            // The range leaves out a key's first line.
            let result =
                attach_late(&folder.client, json!([{ "path": path, "start_line": 3 }])).await;
            assert_has(&failure(&result, "FORBIDDEN"), &["never attached"]);
        }
    }
    let absent = attach_late(&folder.client, json!([{ "path": ".git/absent" }])).await;
    failure(&absent, "FORBIDDEN");
    assert!(folder.services.requests("/").await.is_empty());

    folder.write("cert.pem", begin("CERTIFICATE"));
    folder.write("id_rsa.pub", "ssh-rsa BBBB");
    let (_, prompt) = folder
        .send(json!([{ "path": "./cert.pem" }, { "path": "id_rsa.pub" }]))
        .await;
    assert_has(&prompt, &["AAAA", "BBBB"]);
}

#[tokio::test]
async fn a_file_that_may_not_be_sent_stops_the_call() {
    let folder = Folder::new().await;
    folder.write("big.txt", "x".repeat((1 << 20) + 1));
    folder.write("half.txt", "x".repeat(600_000));
    folder.write("binary", [1, 0, 2]);
    let private = folder.parent.path().join("private.txt");
    for (attachments, code, words) in [
        (
            json!([{ "path": private }]),
            "FORBIDDEN",
            "not under RESEARCH_FILES_ROOT",
        ),
        (
            json!([{ "path": "src/../../private.txt" }]),
            "FORBIDDEN",
            "not under",
        ),
        (
            json!([{ "path": "../absent.txt" }]),
            "FORBIDDEN",
            "not under",
        ),
        (
            json!([{ "path": "src" }]),
            "BAD_INPUT",
            "not a regular file",
        ),
        (json!([{ "path": "binary" }]), "BAD_INPUT", "not text"),
        (json!([{ "path": "big.txt" }]), "BAD_INPUT", "1 MiB"),
        (
            json!([{ "path": "half.txt" }, { "path": "half.txt" }]),
            "BAD_INPUT",
            "1 MiB",
        ),
    ] {
        assert_has(
            &failure(&attach_late(&folder.client, attachments).await, code),
            &[words],
        );
    }
    assert!(folder.services.requests("/").await.is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_resolved_before_the_check() {
    use std::os::unix::fs::symlink;

    let folder = Folder::new().await;
    folder.write("a.txt", "inside");
    symlink(folder.root.join("a.txt"), folder.root.join("in")).unwrap();
    symlink("../private.txt", folder.root.join("out")).unwrap();
    symlink("../absent.txt", folder.root.join("dangling")).unwrap();
    symlink("..", folder.root.join("up")).unwrap();
    for path in ["out", "dangling", "up/private.txt", "up/absent.txt"] {
        failure(
            &attach_late(&folder.client, json!([{ "path": path }])).await,
            "FORBIDDEN",
        );
    }
    assert!(folder.services.requests("/").await.is_empty());
    assert_has(
        &folder.send(json!([{ "path": "in" }])).await.1,
        &["1: inside"],
    );
}
