//! Comparing a service's `schema.sql` with the result of its migrations.

use anyhow::{Result, ensure};
use rusqlite::Connection;

use crate::queries::Queries;

/// Fails unless `schema` creates the same tables, columns, indexes and triggers as `migrations` do.
/// Comments, whitespace and quotes may differ.
pub fn check_schema(migrations: &[&str], schema: &str) -> Result<()> {
    let (migrated, declared) = (list_definitions(migrations)?, list_definitions(&[schema])?);
    let differences = [("the migrations", &migrated, &declared), ("schema.sql", &declared, &migrated)];
    for (source, definitions, others) in differences {
        let unmatched = Vec::from_iter(definitions.iter().filter(|definition| !others.contains(definition)));
        ensure!(unmatched.is_empty(), "only in {source}: {unmatched:#?}");
    }
    Ok(())
}

fn list_definitions(scripts: &[&str]) -> Result<Vec<String>> {
    let db = Connection::open_in_memory()?;
    scripts.iter().try_for_each(|script| db.execute_batch(script))?;
    let sql = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite_%'";
    Ok(db.query_all(sql, [], |row| Ok(normalize_sql(row.get_ref("sql")?.as_str()?)))?)
}

fn normalize_sql(sql: &str) -> String {
    let code = Vec::from_iter(sql.lines().filter_map(|line| line.split("--").next())).join(" ");
    let spaced = code.replace('"', "").replace('(', " ( ").replace(')', " ) ").replace(',', " , ");
    Vec::from_iter(spaced.split_whitespace()).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schema_must_have_every_migrated_column_and_index() {
        let migrations = ["CREATE TABLE a (b INT)", "ALTER TABLE a ADD c TEXT; CREATE INDEX d ON a (c)"];
        let table = "CREATE TABLE a (\n b INT, -- a comment\n c TEXT\n);";
        assert!(check_schema(&migrations, &format!("{table} CREATE INDEX d ON a(c)")).is_ok());
        assert!(check_schema(&migrations, table).is_err());
        assert!(check_schema(&migrations[..1], table).is_err());
    }
}
