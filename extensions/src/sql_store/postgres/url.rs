//! What a Postgres URL means, for the store and for any domain with a database.

use std::{env, io};

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use toolrack_core::store::StoreError;
use url::Url;

const SSL_MODE: &[&str] = &["sslmode", "ssl-mode"];
const SSL_ROOT: &[&str] = &["sslrootcert", "ssl-root-cert", "ssl-ca"];
const STATEMENT_CACHE: &[&str] = &["statement-cache-capacity"];
/// The other parameters that sqlx reads. It logs any further one with its value, which may be a
/// password.
const OTHER_PARAMETERS: &str = "application_name dbname host hostaddr options password port \
    ssl-cert ssl-key sslcert sslkey user";

/// Reads a `postgres://` URL as sqlx 0.9's options, with safe defaults.
///
/// - Unless the URL or `PGSSLMODE` chooses a mode, a host that is not local gets
///   `sslmode=verify-full`, and so does any URL with an `sslrootcert`. A Unix socket, `localhost`
///   and the loopback addresses are local.
/// - As in libpq, `sslrootcert=system` means the system's authorities, and `sslmode=require` with
///   an `sslrootcert` means `verify-ca`.
/// - No startup parameter is added that a default PgBouncer refuses.
/// - Statements are not kept prepared, unless the URL has a `statement-cache-capacity`. A pooler
///   in transaction mode then works, provided that each query with parameters runs **inside a
///   transaction**.
/// - An unknown parameter is ignored, and its name is logged.
///
/// The error quotes nothing from the URL, and does not name the setting that it came from.
pub fn postgres_options(url: &str) -> Result<PgConnectOptions, StoreError> {
    parse(url.trim()).ok_or_else(|| {
        StoreError::new(
            "not a valid Postgres URL; check its parameters, and percent-encode the password",
        )
    })
}

/// Says why connecting with `options` failed, and after a failure of TLS, what can be done.
/// The text names the host, and never the password.
pub fn postgres_failure(options: &PgConnectOptions, error: &sqlx::Error) -> String {
    let server = match options.get_socket() {
        Some(folder) => folder.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    };
    let (cause, is_tls) = match error {
        sqlx::Error::Tls(cause) => (cause.to_string(), true),
        // rustls reports a refused certificate as invalid data.
        sqlx::Error::Io(cause) => (
            cause.to_string(),
            cause.kind() == io::ErrorKind::InvalidData,
        ),
        sqlx::Error::Database(cause) => (cause.message().to_owned(), false),
        sqlx::Error::PoolTimedOut => ("it did not answer in time".to_owned(), false),
        other => (other.to_string(), false),
    };
    let advice = if is_tls {
        ". If its certificate comes from a private authority, add `sslrootcert=FILE` to the URL. \
         On a network that you trust, `sslmode=require` encrypts without checking the \
         certificate, and `sslmode=disable` does not encrypt"
    } else {
        ""
    };
    format!("cannot connect to Postgres at {server}: {cause}{advice}")
}

fn parse(url: &str) -> Option<PgConnectOptions> {
    let given = Url::parse(url).ok()?;
    // A `/`, `?` or `#` in a password pushes the rest of it out of place, where errors would quote it.
    if !matches!(given.scheme(), "postgres" | "postgresql")
        || !given.has_authority()
        || given.path().contains('@')
        || given.fragment().is_some()
        || given.query_pairs().any(|(name, _)| name.contains('@'))
    {
        return None;
    }
    let parameter = |names: &[&str]| {
        let named = given
            .query_pairs()
            .filter(|(name, _)| names.contains(&&**name));
        named.last().map(|(_, value)| value.into_owned())
    };

    let mut known = given.clone();
    known.set_query(None);
    for (name, value) in given.query_pairs() {
        if SSL_ROOT.contains(&&*name) && value == "system" {
            // sqlx would look for a file of that name, and trusts the system's authorities anyway.
        } else if [SSL_MODE, SSL_ROOT, STATEMENT_CACHE]
            .concat()
            .contains(&&*name)
            || OTHER_PARAMETERS.split(' ').any(|other| other == name)
            || name.starts_with("options[")
        {
            known.query_pairs_mut().append_pair(&name, &value);
        } else {
            tracing::warn!(?name, "ignoring a parameter of a Postgres URL");
        }
    }
    let mut options = PgConnectOptions::from_url(&known)
        .ok()?
        .extra_float_digits(None);
    if parameter(STATEMENT_CACHE).is_none() {
        options = options.statement_cache_capacity(0);
    }

    let address = parameter(&["hostaddr"]).or_else(|| env::var("PGHOSTADDR").ok());
    let local = options.get_socket().is_some()
        || is_local(options.get_host()) && address.as_deref().is_none_or(is_local);
    let has_root = parameter(SSL_ROOT).is_some();
    let mode = match options.get_ssl_mode() {
        PgSslMode::Prefer if parameter(SSL_MODE).is_none() && (has_root || !local) => {
            PgSslMode::VerifyFull
        }
        PgSslMode::Require if has_root => PgSslMode::VerifyCa,
        chosen => chosen,
    };
    Some(options.ssl_mode(mode))
}

fn is_local(host: &str) -> bool {
    host.starts_with('/') || toolrack_core::util::is_loopback_host(host)
}
