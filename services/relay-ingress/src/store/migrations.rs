//! The migrations, oldest first. A released one never changes.

pub const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_sender_waiting_counts.sql"),
    include_str!("migrations/0003_agent_threads.sql"),
    include_str!("migrations/0004_inbox_without_unique_index.sql"),
    include_str!("migrations/0005_read_progress_and_report_rank.sql"),
    include_str!("migrations/0006_reason_codes.sql"),
];
