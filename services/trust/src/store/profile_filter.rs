//! An in-memory filter of the peers with a profile, so that a stranger's message needs no table lookup.

use std::sync::Arc;

use doorkeep_domain::PeerId;
use doorkeep_store::{Queries, RowExt};
use foldhash::HashSet;
use parking_lot::Mutex;
use rusqlite::{Connection, Result, functions::FunctionFlags};

use crate::{model::profile::ProfileRow, store::profiles};

/// The 4-byte prefix of each peer id that has had a profile since the start. It has no false negatives.
pub struct ProfileFilter(Arc<Mutex<HashSet<[u8; 4]>>>);

impl ProfileFilter {
    /// A trigger on `db` updates the filter, so no insert can bypass it.
    pub fn load_with_trigger(db: &Connection) -> Result<Self> {
        let read_prefix = |row: &rusqlite::Row| row.get_peer_id("fingerprint").map(get_prefix);
        let prefixes = db.query_all("SELECT fingerprint FROM profiles", [], read_prefix)?;
        let prefixes = Arc::new(Mutex::new(HashSet::from_iter(prefixes)));
        let filter = Self(prefixes.clone());
        db.create_scalar_function("add_to_filter", 1, FunctionFlags::SQLITE_UTF8, move |call| {
            Ok(prefixes.lock().insert(get_prefix(PeerId(call.get(0)?))))
        })?;
        db.execute_batch(
            "CREATE TEMP TRIGGER update_filter AFTER INSERT ON profiles BEGIN SELECT add_to_filter(new.fingerprint); END",
        )?;
        Ok(filter)
    }

    pub fn find_profile(&self, db: &Connection, peer: PeerId) -> Result<Option<Box<ProfileRow>>> {
        let may_exist = self.0.lock().contains(&get_prefix(peer));
        Ok(if may_exist { profiles::find_profile(db, peer)?.map(Box::new) } else { None })
    }
}

fn get_prefix(PeerId([a, b, c, d, ..]): PeerId) -> [u8; 4] {
    [a, b, c, d]
}
