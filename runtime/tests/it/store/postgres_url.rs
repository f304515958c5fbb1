//! What a Postgres URL means. Nothing here connects.

use toolrack::store::postgres_options;

#[test]
fn a_remote_certificate_is_verified_unless_the_url_says_otherwise() {
    for (rest, mode) in [
        ("db/app", "VerifyFull"),
        ("10.0.0.7/app", "VerifyFull"),
        ("localhost.example.com/app", "VerifyFull"),
        ("localhost/app?host=db", "VerifyFull"),
        ("localhost/app?hostaddr=10.0.0.7", "VerifyFull"),
        ("localhost/app?sslrootcert=ca.pem", "VerifyFull"),
        ("db/app?sslrootcert=system", "VerifyFull"),
        ("db/app?channel_binding=require", "VerifyFull"),
        ("db/app?sslmode=require&sslrootcert=ca.pem", "VerifyCa"),
        ("db/app?sslmode=require", "Require"),
        ("db/app?sslmode=prefer", "Prefer"),
        ("db/app?ssl-mode=disable", "Disable"),
        ("LocalHost/app", "Prefer"),
        ("127.0.0.2:6432/app", "Prefer"),
        ("[::1]/app", "Prefer"),
        ("%2Frun%2Fpostgresql/app", "Prefer"),
        ("db/app?host=/run/postgresql", "Prefer"),
    ] {
        let options = postgres_options(&format!(" postgres://me:pw@{rest}\r\n")).unwrap();
        assert_eq!(format!("{:?}", options.get_ssl_mode()), mode, "{rest}");
    }
}

#[test]
fn a_bad_url_is_refused_without_its_password() {
    for url in [
        "postgres://me:12/hunter2@db/app",
        "postgres://me:12#hunter2@db/app",
        "postgres://me:12?hunter2@db/app",
        "postgres://me:hunter2@db:port/app",
        "postgres://me:hunter2@db/app?sslmode=hunter2",
        "postgres:me:hunter2",
        "mysql://me:hunter2@db/app",
    ] {
        let error = postgres_options(url).unwrap_err().to_string();
        assert!(error.starts_with("not a valid Postgres URL"), "{url}");
        assert!(!error.contains("hunter2"), "{url}");
    }
}
