//! What `scrape_links` makes of a page's bytes.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use toolrack::testing::TestResult;
use wiremock::Request;

use crate::support::*;

const HEAD: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-type: text/plain; charset=utf-8\r\n";

async fn scrape(bytes: impl Into<Vec<u8>>, content_type: &str) -> TestResult {
    let services = Services::start().await;
    services
        .on(SCRAPE, status(200).set_body_raw(bytes, content_type))
        .await;
    services
        .client()
        .await
        .call("scrape_links", json!({ "urls": ["https://a.test"] }))
        .await
}

async fn scrape_from(url: &str) -> TestResult {
    let client = Services::start()
        .await
        .client_with(&[("SCRAPEDO_BASE_URL", url)])
        .await;
    client
        .call("scrape_links", json!({ "urls": ["https://a.test"] }))
        .await
}

#[tokio::test]
async fn html_becomes_markdown_without_the_clutter() {
    let page = r#"<style>x</style><nav>x</nav><aside>x</aside><noscript>x</noscript><!-- x --><script>x</script>
        <h2>Next steps</h2><p>Read <a href="https://b.test/">this</a> caf&eacute; menu.<img src="data:image/png;base64,x"></p>
        <br><br><br><ul><li>One<li>Two</ul><pre><code class="language-rust">let a = 1;</code></pre>
        <img alt="Chart" src="/c.png"><footer>x</footer>"#;
    let expected = "\
<https://a.test/>

> ## Next steps
>
> Read [this](https://b.test/) café menu.
>
> - One
> - Two
>
> ```rust
> let a = 1;
> ```
>
> ![Chart](/c.png)

## Next steps";
    assert_has(&success(&scrape(page, "text/html").await), &[expected]);
}

#[tokio::test]
async fn other_text_passes_through_and_binary_data_fails() {
    for (text, content_type) in [
        ("if a<b { Vec<u8> }", "text/plain"),
        (r#"{"a":"<b>"}"#, "application/json"),
        ("<a>b</a>", "text/xml"),
    ] {
        assert_has(
            &success(&scrape(text, content_type).await),
            &[&format!("> {text}\n")],
        );
    }
    failure(
        &scrape("%PDF-1.7 stream", "application/pdf").await,
        "UNSUPPORTED_CONTENT",
    );
    failure(
        &scrape(*b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "image/png").await,
        "UNSUPPORTED_CONTENT",
    );
}

#[tokio::test]
async fn pages_that_are_not_utf_8_are_decoded() {
    let russian = "Съешь ещё этих мягких французских булок, да выпей же чаю.";
    let late_meta = format!(
        "<!-- <meta charset=koi8-r> {} --><link charset=utf-8><meta charset=none><meta charset=l9>",
        "-".repeat(2_000)
    );
    for (text, encoding, content_type, meta) in [
        (
            "Café à 5 €",
            encoding_rs::WINDOWS_1252,
            "text/html; charset=ISO-8859-1",
            "",
        ),
        (
            "日本語",
            encoding_rs::SHIFT_JIS,
            "text/html; Charset=\"Shift_JIS\"",
            "",
        ),
        (
            russian,
            encoding_rs::WINDOWS_1251,
            "text/html",
            "<meta charset=windows-1251>",
        ),
        (russian, encoding_rs::UTF_8, "text/html", ""),
        (russian, encoding_rs::WINDOWS_1251, "text/html", ""),
        (
            "Un cœur à 5 €",
            encoding_rs::ISO_8859_15,
            "text/html",
            "<meta charset=ISO-8859-15>",
        ),
        (
            "가격",
            encoding_rs::EUC_KR,
            "text/html",
            "<META HTTP-EQUIV='Content-Type' CONTENT='text/html; charset=euc-kr'>",
        ),
        ("5 €", encoding_rs::ISO_8859_15, "text/html", &late_meta),
        (
            "5 €",
            encoding_rs::UTF_8,
            "text/html",
            "<meta charset=utf-16>",
        ),
        (
            "5 €",
            encoding_rs::UTF_8,
            "text/html; charset=utf-8",
            "<meta charset=euc-kr>",
        ),
    ] {
        let bytes = encoding
            .encode(&format!("{meta}<p>{text}</p>"))
            .0
            .into_owned();
        assert_has(
            &success(&scrape(bytes, content_type).await),
            &[&format!("> {text}\n")],
        );
    }
    let utf_16: Vec<u8> = "\u{feff}<p>Grüße</p>"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_has(&success(&scrape(utf_16, "text/html").await), &["> Grüße\n"]);
}

#[tokio::test]
async fn a_stray_byte_costs_one_character() {
    for meta in ["", "<meta charset=utf-8>"] {
        let page = [meta.as_bytes(), "<p>Grüße ".as_bytes(), b"\xa9</p>"].concat();
        assert_has(
            &success(&scrape(page, "text/html").await),
            &["> Grüße \u{fffd}\n"],
        );
    }
}

#[tokio::test]
async fn a_rendered_page_is_not_decoded_by_its_old_meta() {
    let services = Services::start().await;
    services.once(SCRAPE, html("<script></script>")).await;
    let page = "<meta charset=euc-kr><p>가격</p>";
    services
        .on(SCRAPE, status(200).set_body_raw(page, "text/html"))
        .await;
    let client = services.client().await;
    let result = client
        .call("scrape_links", json!({ "urls": ["https://a.test"] }))
        .await;
    assert_has(&success(&result), &["Rendered", "> 가격"]);
}

#[tokio::test]
async fn a_page_that_never_ends_is_cut_while_streaming() {
    let (url, server) = raw_server(|mut stream| async move {
        stream.write_all(&[HEAD, b"\r\n"].concat()).await.unwrap();
        let more = "and so on, ".repeat(1_000);
        while stream.write_all(more.as_bytes()).await.is_ok() {}
    })
    .await;
    let text = success(&scrape_from(&url).await);
    assert_has(
        &text,
        &[
            "Cut to fit the budget",
            "cut at 2 MiB",
            "> and so on",
            "Cut here",
            "## Next steps",
        ],
    );
    assert!(text.len() <= BYTE_BUDGET);
    // It ends only when the connection is closed.
    server.await.unwrap();
}

#[tokio::test]
async fn a_compressed_page_is_cut_at_its_unpacked_size() {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer
        .write_all("and so on, ".repeat(200_000).as_bytes())
        .unwrap();
    let answer = status(200).set_body_raw(packer.finish().unwrap(), "text/plain; charset=utf-8");
    let services = Services::start().await;
    services
        .on(SCRAPE, answer.insert_header("content-encoding", "gzip"))
        .await;
    let result = services
        .client()
        .await
        .call("scrape_links", json!({ "urls": ["https://a.test"] }))
        .await;
    assert_has(&success(&result), &["cut at 2 MiB", "> and so on"]);
}

#[tokio::test]
async fn a_download_that_breaks_off_gives_what_came() {
    let answer = [HEAD, b"content-length: 999\r\n\r\nThe start"].concat();
    let (url, _server) =
        raw_server(|mut stream| async move { stream.write_all(&answer).await.unwrap() }).await;
    assert_has(
        &success(&scrape_from(&url).await),
        &["broke off", "> The start"],
    );
}

#[tokio::test]
async fn deep_nesting_within_the_limit_is_converted() {
    for tag in [
        "<div>",
        "<span>",
        "<blockquote>",
        "<ul><li>",
        "<table><tr><td>",
        "<pre>",
    ] {
        let page =
            tag.repeat(240 / (tag.matches('<').count() + tag.matches("<tr").count())) + "Deep";
        let text = success(&scrape(page, "text/html").await);
        assert!(
            text.contains("Deep") && !text.contains("only the start"),
            "{tag}: {text}"
        );
    }
}

#[tokio::test]
async fn code_within_code_is_marked_once() {
    let page = "<code>".repeat(200) + "a*b";
    assert_has(&success(&scrape(page, "text/html").await), &["> `a*b`\n"]);
}

#[tokio::test]
async fn html_that_would_be_costly_is_cut_with_a_note() {
    let unclosed: String = (0..100)
        .map(|n| format!("<b id={n} a b c d e f g h i j k l m n o>"))
        .collect();
    for rest in [
        "<div>".repeat(300_000),
        "<b>".repeat(300_000),
        "<span><div></span>".repeat(50_000),
        format!("<p>{unclosed}{}", "<p>x".repeat(200_000)),
        format!(
            "<table><tr>{}{}",
            "<th>".repeat(5_000),
            "<tr><td>".repeat(50_000)
        ),
        format!(
            "{}<pre>{}",
            "<blockquote>".repeat(100),
            "x\n".repeat(500_000)
        ),
    ] {
        let text = success(&scrape(format!("<p>The start.</p>{rest}"), "text/html").await);
        assert_has(&text, &["too deeply nested or too complex", "> The start."]);
    }
}

#[tokio::test]
async fn long_pages_are_cut_and_short_ones_stay_whole() {
    let services = Services::start().await;
    let answer = |request: &Request| match parameter(request, "url").unwrap().as_str() {
        "https://a.test/49" => html("A short page."),
        _ => html(&"日本語のページ\n".repeat(1_000)),
    };
    services.on(SCRAPE, answer).await;
    let urls: Vec<String> = (0..50).map(|n| format!("https://a.test/{n}")).collect();
    let text = success(
        &services
            .client()
            .await
            .call("scrape_links", json!({ "urls": urls }))
            .await,
    );
    assert!(
        (BYTE_BUDGET * 9 / 10..=BYTE_BUDGET).contains(&text.len()),
        "{}",
        text.len()
    );
    assert_eq!(text.matches("Cut here").count(), 49);
    assert_has(&text, &["> A short page.\n\n## Next steps"]);
}
