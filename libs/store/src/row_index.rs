//! Finding rows by a key that is random, such as a message id.
//!
//! In a large SQLite index each such key lands on a page of its own, which is then written twice. So
//! those tables are only appended to, and this index of them is built in memory at each start. It takes
//! under 20 bytes a row. It holds only hashes, so the caller checks each row that it names.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
};

const ROW_BITS: u32 = 40;
const MEMBER_BITS: u32 = 24;

#[derive(Default)]
pub struct RowIndex {
    /// Each is 96 bits: a [`KeyHash`], and then a row.
    entries: BTreeSet<[u32; 3]>,
    /// Keyed, so that no peer can make its keys collide.
    hasher: RandomState,
}

/// The hashes of a key's two parts, of which the first can be looked for alone.
#[derive(Clone, Copy)]
pub struct KeyHash(u64);

impl RowIndex {
    pub fn hash_key(&self, group: &[u8], member: &[u8]) -> KeyHash {
        let [group, member] = [group, member].map(|part| self.hasher.hash_one(part));
        KeyHash((group >> 32 << MEMBER_BITS) | member >> (64 - MEMBER_BITS))
    }

    /// Replaces all entries. It is much faster than inserting them one by one.
    pub fn replace_all(&mut self, rows: impl IntoIterator<Item = (KeyHash, i64)>) {
        self.entries = rows.into_iter().map(|(hash, row)| pack_entry(hash, row)).collect();
    }

    pub fn insert(&mut self, hash: KeyHash, row: i64) {
        self.entries.insert(pack_entry(hash, row));
    }

    pub fn remove(&mut self, hash: KeyHash, row: i64) {
        self.entries.remove(&pack_entry(hash, row));
    }

    /// The rows that may have this key.
    pub fn find_rows(&self, hash: KeyHash) -> impl Iterator<Item = i64> {
        self.find_rows_between(hash, hash)
    }

    /// The rows whose key may start with `group`.
    pub fn find_group_rows(&self, group: &[u8]) -> impl Iterator<Item = i64> {
        let (KeyHash(hash), members) = (self.hash_key(group, &[]), (1 << MEMBER_BITS) - 1);
        self.find_rows_between(KeyHash(hash & !members), KeyHash(hash | members))
    }

    fn find_rows_between(&self, first: KeyHash, last: KeyHash) -> impl Iterator<Item = i64> {
        let last_row = (1 << ROW_BITS) - 1;
        let end = pack_entry(last, last_row);
        let found = self.entries.range(pack_entry(first, 0)..).take_while(move |entry| **entry <= end);
        found.map(move |&[_, high, low]| (i64::from(high) << 32 | i64::from(low)) & last_row)
    }
}

fn pack_entry(KeyHash(hash): KeyHash, row: i64) -> [u32; 3] {
    let bits = u128::from(hash) << ROW_BITS | u128::from(row.unsigned_abs());
    [64, 32, 0].map(|shift| (bits >> shift) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_is_found_by_key_or_group_until_removed() {
        let mut index = RowIndex::default();
        let keys =
            [(b"a", b"x"), (b"a", b"y"), (b"b", b"x")].map(|(group, member)| index.hash_key(group, member));
        let rows = [1, (1 << ROW_BITS) - 1, 1 << 32];
        index.replace_all(keys.into_iter().zip(rows));
        assert_eq!(keys.map(|hash| Vec::from_iter(index.find_rows(hash))), rows.map(|row| vec![row]));
        assert_eq!(BTreeSet::from_iter(index.find_group_rows(b"a")), [rows[0], rows[1]].into());
        index.remove(keys[0], rows[0]);
        assert_eq!(Vec::from_iter(index.find_group_rows(b"a")), [rows[1]]);
    }
}
