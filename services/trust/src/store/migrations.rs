//! The schema's migrations. A released one never changes.

pub const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_partition_pending.sql"),
    include_str!("migrations/0003_batch_charges.sql"),
    include_str!("migrations/0004_history.sql"),
    include_str!("migrations/0005_invite_paired.sql"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schema_file_matches_migrations() {
        doorkeep_store::check_schema(MIGRATIONS, include_str!("schema.sql")).unwrap();
    }
}
