//! The store. `records` and `messages` are one suite for every backend.
//!
//! The tests on Postgres are ignored until `.ci/checks/store` runs them, with a throwaway server's
//! URL, without a path, in `STORE_TEST_POSTGRES_URL`.

/// Makes a test for each backend from each `async fn(Place)`.
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {
        mod memory {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Place::memory()).await;
            })*
        }
        on_databases!($($test),*);
    };
}

macro_rules! on_databases {
    ($($test:ident),* $(,)?) => {
        #[cfg(feature = "sqlite")]
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Place::sqlite()).await;
            })*
        }
        #[cfg(feature = "postgres")]
        mod postgres {
            $(#[tokio::test]
            #[ignore = "needs Postgres"]
            async fn $test() {
                super::$test(super::Place::postgres().await).await;
            })*
        }
    };
}

#[cfg(all(feature = "postgres", feature = "sqlite"))]
mod databases;
mod messages;
mod place;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_url;
mod records;
#[cfg(feature = "sqlite")]
mod sqlite;
mod urls;
