//! Whether delivery is paused.

use doorkeep_store::Queries;
use rusqlite::{Connection, Result};

const PAUSED_KEY: &str = "paused";
const RESTORED_KEY: &str = "restored";

#[derive(Clone, Copy, Debug)]
pub struct PauseState {
    pub is_paused: bool,
    /// A restore from a backup caused the pause.
    pub is_restored: bool,
}

pub fn load_pause_state(db: &Connection) -> Result<PauseState> {
    Ok(PauseState {
        is_paused: db.get_state(PAUSED_KEY)?.unwrap_or(false),
        is_restored: db.get_state(RESTORED_KEY)?.unwrap_or(false),
    })
}

pub fn save_pause_state(db: &mut Connection, state: PauseState) -> Result<()> {
    let transaction = db.transaction()?;
    transaction.set_state(PAUSED_KEY, state.is_paused)?;
    transaction.set_state(RESTORED_KEY, state.is_restored)?;
    transaction.commit()
}
