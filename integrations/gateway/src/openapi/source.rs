//! Gets the document from a file or a URL.

use std::{path::Path, sync::Arc, time::Duration};

use reqwest::Url;
use tokio::{sync::watch, task::spawn_blocking};

use super::{document, tools};
use crate::{
    caller_key,
    caller_tokens::CallerTokens,
    config::{Api, Entry},
    http,
    served::{Publisher, Served},
    text,
};

const MAX_DOCUMENT_BYTES: usize = 64 << 20;

pub(crate) fn read(entry: &Arc<Entry>, path: &Path, api: &Api) -> Result<Served, String> {
    let document = text::read(path).and_then(|text| document::parse(&text));
    let served = document.and_then(|document| tools::build(entry, api, &document, None));
    served.map_err(|why| format!("the document {}: {why}", path.display()))
}

/// Whether an API answers at all. The request has no credentials, so any status will do, apart from
/// those with which a proxy says that nothing is behind it.
pub(crate) async fn probe(url: &Url) -> Result<(), String> {
    let request = http::client(url)?.head(url.origin().ascii_serialization() + url.path());
    let status = request.send().await.map_err(http::describe)?.status();
    match status.as_u16() {
        502..=504 => Err(format!("it answered {status}")),
        _ => Ok(()),
    }
}

/// Tries until it has the document.
pub(crate) async fn fetch(
    entry: Arc<Entry>,
    url: Url,
    api: Api,
    publisher: Publisher,
    mut stop: watch::Receiver<()>,
) {
    let tries = async {
        for failures in 0.. {
            match download(entry.clone(), url.clone(), api.clone()).await {
                Ok(served) => return publisher.publish(&entry, served).await,
                Err(why) => {
                    let why = format!("its document: {why}");
                    publisher.back_off(&entry, why, failures).await;
                }
            }
        }
    };
    tokio::select! {
        () = tries => {}
        _ = stop.changed() => {}
    }
}

async fn download(entry: Arc<Entry>, url: Url, api: Api) -> Result<Served, String> {
    let mut request = http::client(&url)?.get(url.clone());
    // The credentials are the API's, and the document may be kept elsewhere.
    if api.url.iter().all(|base| base.origin() == url.origin()) {
        let headers = caller_key::fill_in_headers(&api.headers, caller_key::CATALOG)?;
        request = request.headers(CallerTokens::default().fill_in_headers(&headers)?);
    }
    let (client, request) = request.timeout(Duration::from_secs(60)).build_split();
    let answer = http::send(&client, request.map_err(http::describe)?).await;
    let mut response = answer.response.map_err(http::describe)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let bytes = http::body(&mut response, MAX_DOCUMENT_BYTES).await;
    let bytes = (bytes.map_err(http::describe)?).ok_or("it is larger than 64 MiB")?;
    let served = spawn_blocking(move || {
        let document = document::parse(&text::decode(&bytes)?)?;
        tools::build(&entry, &api, &document, Some(&url))
    });
    served.await.map_err(|error| error.to_string())?
}
