//! Reading an instar agent's identity and trust profiles, for `import`.

mod error;
mod profile;
mod remark;
mod state;

pub use error::InstarError;
pub use remark::{Remark, UnpinnedCause};
pub use state::{InstarState, read_state};
