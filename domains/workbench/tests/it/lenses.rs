use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn search_ignores_case_in_any_script_and_has_no_wildcards() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let titles = [
        "Été à Paris",
        "Straße",
        "ΟΔΟΣΤΡΩΜΑ",
        "Привет",
        "İstanbul",
        "100% sure",
        "snake_case",
        r"C:\temp",
        "Wow!",
        "snakeXcase",
        "100 and sure",
    ];
    for title in titles {
        ann.lens(title, "private").await;
    }
    for (query, title) in [
        ("éTÉ À", "Été à Paris"),
        ("e\u{301}te\u{301}", "Été à Paris"),
        ("STRASSE", "Straße"),
        ("οδος", "ΟΔΟΣΤΡΩΜΑ"),
        ("пРИВЕТ", "Привет"),
        ("istanbul", "İstanbul"),
        ("%", "100% sure"),
        ("0% s", "100% sure"),
        ("_", "snake_case"),
        ("e_c", "snake_case"),
        (r"\", r"C:\temp"),
        ("!", "Wow!"),
    ] {
        let found = ann.ok("search_lenses", json!({"query": query})).await;
        assert_eq!(each(&found["items"], "title"), json!([title]), "{query}");
    }
    assert_eq!(
        ann.ok("search_lenses", json!({"query": "' OR ''='"})).await["total"],
        0
    );
    let in_bodies = ann
        .ok("search_lenses", json!({"query": "PLAIN WORDS", "limit": 2}))
        .await;
    assert_eq!(in_bodies["total"], titles.len());
    ann.fails("BAD_INPUT", "search_lenses", json!({"query": " "}))
        .await;
}

#[tokio::test]
async fn search_follows_edits() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let lens = ann.lens("Before", "private").await;
    ann.ok(
        "update_lens",
        json!({"lens_id": lens, "title": "Renamed", "template_body": format!("Rewritten{FILLER}")}),
    )
    .await;
    for (query, total) in [("before", 0), ("renamed", 1), ("rewritten", 1)] {
        assert_eq!(
            ann.ok("search_lenses", json!({"query": query})).await["total"],
            total,
            "{query}"
        );
    }
}

#[tokio::test]
async fn find_and_run_prefers_the_callers_own_lens() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let find = |values| {
        ann.ok(
            "find_and_run_lens",
            json!({"query": "greet", "param_values": values}),
        )
    };
    assert_eq!(find(json!({})).await["status"], "no_match");
    ann.lens("Greet [[Name]]", "private").await;
    let bobs = bob.lens("Greet", "public").await;

    let found = find(json!({})).await;
    assert_eq!(found["status"], "needs_params");
    assert_eq!(found["missing"], json!(["Name"]));
    let found = find(json!({"name": "Cy"})).await;
    assert_eq!(found["status"], "ready");
    assert_eq!(found["resolved_prompt"], format!("Greet Cy{FILLER}"));
    assert_eq!(each(&found["other_matches"], "lens_id"), json!([bobs]));
}

#[tokio::test]
async fn pages_merge_own_and_shared_lenses_newest_first() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let mut random = fastrand::Rng::with_seed(7);
    let mut visible = Vec::new();
    for _ in 0..30 {
        let (own, visibility) = (
            random.bool(),
            ["private", "community", "public"][random.usize(..3)],
        );
        let id = if own { &ann } else { &bob }.lens("Lens", visibility).await;
        if own || visibility != "private" {
            visible.insert(0, id);
        }
    }
    for offset in 0..visible.len() + 3 {
        let page = ann
            .ok("list_lenses", json!({"limit": 4, "offset": offset}))
            .await;
        let expected: Value = visible.iter().skip(offset).take(4).cloned().collect();
        assert_eq!(each(&page["items"], "lens_id"), expected);
        assert_eq!(page["total"], visible.len());
        assert_eq!(page["has_more"], offset + 4 < visible.len());
    }
    assert_eq!(
        ann.ok("list_lenses", json!({"offset": u32::MAX})).await["items"],
        json!([])
    );
}

#[tokio::test]
async fn an_archived_lens_leaves_lists_and_still_runs() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let id = json!({"lens_id": ann.lens("Old", "private").await});
    assert_eq!(
        ann.ok("archive_lens", id.clone()).await["status"],
        "archived"
    );
    for (filter, total) in [
        (json!({}), 0),
        (json!({"include_archived": true}), 1),
        (json!({"status": "archived"}), 1),
        (json!({"status": "published"}), 0),
    ] {
        assert_eq!(ann.ok("list_lenses", filter).await["total"], total);
    }
    assert_eq!(
        ann.ok("search_lenses", json!({"query": "old"})).await["total"],
        0
    );
    assert_eq!(
        ann.ok("run_lens", id).await["resolved_prompt"],
        format!("Old{FILLER}")
    );
}

#[tokio::test]
async fn only_a_changed_template_makes_a_version() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let lens = ann.lens("One", "private").await;
    let with = |more| {
        merged(
            json!({"lens_id": lens.as_str().unwrap().to_uppercase()}),
            more,
        )
    };
    let two = with(json!({"template_body": format!("Two{FILLER}")}));
    for edit in [
        two.clone(),
        two,
        with(json!({"visibility": "public", "description": "Counts"})),
    ] {
        assert_eq!(ann.ok("update_lens", edit).await["semver"], "2.0.0");
    }
    ann.fails("BAD_INPUT", "update_lens", with(json!({}))).await;
    let versions = ann.ok("list_lens_versions", with(json!({}))).await;
    assert_eq!(
        each(&versions["items"], "semver"),
        json!(["2.0.0", "1.0.0"])
    );

    for first in [
        json!({"semver": "1.0.0"}),
        json!({"semver": "v1"}),
        json!({"version_id": versions["items"][1]["version_id"]}),
    ] {
        assert_eq!(
            ann.ok("get_lens_version", with(first)).await["template_body"],
            format!("One{FILLER}")
        );
    }
    ann.fails(
        "NOT_FOUND",
        "get_lens_version",
        with(json!({"semver": "1.1.0"})),
    )
    .await;
    ann.fails("BAD_INPUT", "get_lens_version", with(json!({})))
        .await;
    ann.fails("INVALID_ARGUMENTS", "get_lens", json!({"lens_id": "1"}))
        .await;
}

#[tokio::test]
async fn a_refused_change_stores_no_part_of_itself() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let id = json!({"lens_id": ann.lens("Kept", "private").await});
    let before = ann.ok("get_lens", id.clone()).await;
    // The version is inserted before the title is refused.
    let edit = json!({"template_body": format!("New{FILLER}"), "title": "a\0b"});
    assert!(
        ann.fails("BAD_INPUT", "update_lens", merged(id.clone(), edit))
            .await
            .contains("NUL")
    );
    assert_eq!(ann.ok("get_lens", id.clone()).await, before);
    assert_eq!(ann.ok("list_lens_versions", id).await["total"], 1);
}

#[tokio::test]
async fn text_outside_the_limits_is_refused() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    for (code, title, body) in [
        ("BAD_INPUT", " ".to_owned(), FILLER.to_owned()),
        (
            "BAD_INPUT",
            "T".to_owned(),
            format!("   {}   ", "é".repeat(49)),
        ),
        ("BAD_INPUT", "T".to_owned(), format!("\0{FILLER}")),
        (
            "BAD_INPUT",
            "T".to_owned(),
            (0..101).map(|n| format!("[[p{n}]]")).collect(),
        ),
        ("INVALID_ARGUMENTS", "T".repeat(201), FILLER.to_owned()),
        ("INVALID_ARGUMENTS", "T".to_owned(), "x".repeat(100_001)),
    ] {
        ann.fails(
            code,
            "create_lens",
            json!({"title": title, "template_body": body}),
        )
        .await;
    }
    ann.fails("BAD_INPUT", "search_lenses", json!({"query": "a\0"}))
        .await;
    let largest = json!({"title": "𝒳".repeat(200), "template_body": "𝒳".repeat(100_000)});
    assert_eq!(
        ann.ok("create_lens", largest.clone()).await["template_body"],
        largest["template_body"]
    );
}

/// The text index must neither miss nor add a lens, whatever the characters and after any edit.
#[tokio::test]
async fn search_agrees_with_a_plain_substring_test() {
    let Bench { ann, database, .. } = Bench::new().await;
    let alphabet: Vec<char> = "ab \"'%_*-\\\né中😀\u{ffff}\u{fffd}".chars().collect();
    let mut random = fastrand::Rng::with_seed(19);
    let text = |random: &mut fastrand::Rng, length| -> String {
        // Few letters in one text, so that its trigrams recur in other orders.
        let letters = [(); 3].map(|()| alphabet[random.usize(..alphabet.len())]);
        (0..length).map(|_| letters[random.usize(..3)]).collect()
    };
    let mut lenses: Vec<(Value, String)> = Vec::new();
    for round in 0..60 {
        // Some are too long for SQLite's index.
        let filler = FILLER.repeat(if round % 7 == 0 { 200 } else { 1 });
        let body = text(&mut random, 20) + &filler;
        if round % 3 < 2 {
            let lens = json!({"title": "T", "template_body": body});
            lenses.insert(
                0,
                (ann.ok("create_lens", lens).await["lens_id"].take(), body),
            );
            continue;
        }
        let which = random.usize(..lenses.len());
        if random.bool() {
            let id = lenses.remove(which).0;
            ann.ok("delete_lens", json!({"lens_id": id, "confirm": true}))
                .await;
        } else {
            ann.ok(
                "update_lens",
                json!({"lens_id": lenses[which].0, "template_body": body}),
            )
            .await;
            lenses[which].1 = body;
        }
    }
    if database.file().is_some() {
        database.sql("VACUUM").await;
        assert_eq!(database.sql("PRAGMA integrity_check").await, ["ok"]);
    }

    for _ in 0..200 {
        let source: Vec<char> = random.choice(&lenses).unwrap().1.chars().take(20).collect();
        let mut query = source[random.usize(..12)..][..random.usize(1..8)].to_vec();
        if random.bool() {
            random.shuffle(&mut query);
        }
        let query = String::from_iter(query);
        if query.trim().is_empty() {
            continue;
        }
        let found = lenses
            .iter()
            .filter(|(_, body)| body.contains(query.trim()));
        let found: Vec<_> = found.map(|(id, _)| id.clone()).collect();
        let offset = random.usize(..found.len().max(1));
        let page = ann
            .ok(
                "search_lenses",
                json!({"query": query, "limit": 3, "offset": offset}),
            )
            .await;
        let expected: Value = found.iter().skip(offset).take(3).cloned().collect();
        assert_eq!(each(&page["items"], "lens_id"), expected, "{query:?}");
        assert_eq!(page["total"], found.len(), "{query:?}");
    }
    let longest = json!({"query": String::from_iter(('一'..).take(200))});
    assert_eq!(ann.ok("search_lenses", longest).await["total"], 0);
}
