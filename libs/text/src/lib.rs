//! Escaping, truncating and paging untrusted text.

mod escape;
pub mod paging;

pub use escape::{escape_json, escape_line, escape_text, truncate_text};
