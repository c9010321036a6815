//! The format's version: recognising a store, and bringing it up to date.

use std::sync::LazyLock;

use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

use crate::cell::scalar;
use crate::connection::{Connection, Statement};
use crate::error::code_of;
use crate::{Location, StoreError};

/// Each format version's script for SQLite and for PostgreSQL. sqlx's macro for this would have
/// all of sqlx compiled twice.
const MIGRATIONS: [(&str, [&str; 2]); 1] = [(
    "campaigns",
    [
        include_str!("../../../migrations/sqlite/0001_campaigns.sql"),
        include_str!("../../../migrations/postgres/0001_campaigns.sql"),
    ],
)];

static SQLITE: LazyLock<Migrator> = LazyLock::new(|| migrator(0));
static POSTGRES: LazyLock<Migrator> = LazyLock::new(|| migrator(1));

fn migrator(database: usize) -> Migrator {
    let migration = |(version, (name, scripts)): (i64, (&'static str, [&'static str; 2]))| {
        Migration::new(
            version,
            name.into(),
            MigrationType::Simple,
            scripts[database].into_sql_str(),
            false,
        )
    };
    Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect())
}

/// Every table that has a `campaign_id`.
pub(crate) const CAMPAIGN_TABLES: [&str; 10] = [
    "campaigns",
    "progress",
    "campaign_files",
    "rounds",
    "proposal_blocks",
    "result_blocks",
    "output_blocks",
    "failure_blocks",
    "kept_blocks",
    "estimators",
];

/// Whether the database holds a store rather than nothing. Refuses anything that this release must
/// not touch.
pub(crate) async fn holds_store(
    connection: &mut Connection<'_>,
    location: &Location,
) -> Result<bool, StoreError> {
    const NOT_A_DATABASE: &str = "26";
    let foreign = || StoreError::Foreign(location.clone());
    let (migrator, tables) = match connection {
        Connection::Sqlite(_) => (&SQLITE, "SELECT name FROM sqlite_schema WHERE type = 'table'"),
        Connection::Postgres(..) => {
            (&POSTGRES, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        }
    };
    let rows = match connection.fetch(&Statement::plain(tables)).await {
        Err(StoreError::Database(error)) if code_of(&error) == NOT_A_DATABASE => Err(foreign()),
        rows => rows,
    };
    let tables: Vec<String> = rows?.iter_mut().map(|row| row.take()).collect::<Result<_, _>>()?;
    if tables.iter().all(|table| table == "_sqlx_migrations") {
        return Ok(false);
    }
    if !tables.iter().any(|table| table == "result_blocks") {
        return Err(foreign());
    }
    let latest = Statement::plain("SELECT MAX(version) FROM _sqlx_migrations");
    let version = scalar(connection.fetch(&latest).await?)?.ok_or_else(foreign)?;
    if !migrator.version_exists(version) {
        return Err(StoreError::Newer { location: location.clone(), version });
    }
    Ok(true)
}

/// Refuses a database that holds no store.
pub(crate) async fn require_store(
    connection: &mut Connection<'_>,
    location: &Location,
) -> Result<(), StoreError> {
    let missing = || StoreError::Missing(location.clone());
    holds_store(connection, location).await?.then_some(()).ok_or_else(missing)
}

pub(crate) async fn migrate(connection: &mut Connection<'_>) -> Result<(), StoreError> {
    // The future of `Migrator::run` on a single connection cannot be proved `Send`.
    Ok(match connection {
        Connection::Sqlite(connection) => SQLITE.run_direct(None, *connection, false).await,
        Connection::Postgres(connection, _) => POSTGRES.run_direct(None, *connection, false).await,
    }?)
}
