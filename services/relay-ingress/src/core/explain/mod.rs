//! Explaining a message: its verdict, the grant behind it, what followed, and what would change it.

mod descriptions;
mod explainer;

pub use explainer::{Explainer, Explanation};
