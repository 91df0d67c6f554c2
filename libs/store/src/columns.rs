//! Column types.

use std::str::FromStr;

use doorkeep_domain::{MessageId, PeerId, ThreadId, Timestamp};
use rusqlite::{
    Row, ToSql,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

/// Reads domain types from a row, by column name.
pub trait RowExt {
    fn get_column<T: FromSql>(&self, name: &str) -> rusqlite::Result<T>;

    fn get_timestamp(&self, name: &str) -> rusqlite::Result<Timestamp> {
        self.get_column(name).map(Timestamp::from_millis)
    }

    fn get_optional_timestamp(&self, name: &str) -> rusqlite::Result<Option<Timestamp>> {
        Ok(self.get_column::<Option<i64>>(name)?.map(Timestamp::from_millis))
    }

    fn get_peer_id(&self, name: &str) -> rusqlite::Result<PeerId> {
        self.get_column(name).map(PeerId)
    }

    fn get_thread_id(&self, name: &str) -> rusqlite::Result<ThreadId> {
        self.get_column::<String>(name).map(ThreadId::from)
    }

    fn get_message_id(&self, name: &str) -> rusqlite::Result<MessageId> {
        self.get_column::<String>(name).map(MessageId::from)
    }
}

impl RowExt for Row<'_> {
    fn get_column<T: FromSql>(&self, name: &str) -> rusqlite::Result<T> {
        self.get(name)
    }
}

/// A column that holds a value's text form.
pub struct TextColumn<T>(pub T);

impl<T: FromStr<Err: Into<Box<dyn std::error::Error + Send + Sync>>>> FromSql for TextColumn<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(|error: T::Err| FromSqlError::Other(error.into()))
    }
}

/// A column that holds a small structure in postcard's encoding, which names no fields: a change
/// to such a type needs a migration.
pub struct PostcardColumn<T>(pub T);

impl<T: DeserializeOwned> FromSql for PostcardColumn<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        postcard::from_bytes(value.as_blob()?).map(Self).map_err(FromSqlError::other)
    }
}

impl<T: Serialize> ToSql for PostcardColumn<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let bytes = postcard::to_vec(&self.0);
        bytes.map(Into::into).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}
