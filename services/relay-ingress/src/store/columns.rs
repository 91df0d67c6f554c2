//! How this service's domain types are stored in columns.

use std::{error::Error, str::FromStr};

use doorkeep_policy::Route;
use doorkeep_proto::{Message, trust::v1 as proto};
use doorkeep_store::TextColumn;
use rusqlite::{
    Connection, Result, Row, ToSql,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};

use crate::domain::{InboxState, OutboxState, Verdict};

macro_rules! impl_state_column {
    ($state:ty) => {
        impl From<$state> for u8 {
            fn from(state: $state) -> Self {
                state as Self
            }
        }

        impl ToSql for $state {
            fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
                Ok(u8::from(*self).into())
            }
        }

        impl FromSql for $state {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                let number = u8::column_result(value)?;
                Self::from_repr(number).ok_or(FromSqlError::OutOfRange(number.into()))
            }
        }
    };
}

impl_state_column!(InboxState);
impl_state_column!(OutboxState);

impl ToSql for Verdict {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.as_proto().encode_to_vec().into())
    }
}

impl FromSql for Verdict {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        proto::Verdict::decode(value.as_blob()?).map(Self::from).map_err(FromSqlError::other)
    }
}

/// A route, stored as its number in the protos.
pub struct RouteColumn(pub Route);

impl ToSql for RouteColumn {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(proto::Route::to_number(self.0).into())
    }
}

impl FromSql for RouteColumn {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let number = i32::column_result(value)?;
        let route = proto::Route::try_from(number).ok().and_then(proto::Route::to_domain);
        route.map(Self).ok_or(FromSqlError::OutOfRange(number.into()))
    }
}

/// Reads a nullable column that holds an enum variant's name.
pub fn read_code<T: FromStr<Err: Error + Send + Sync + 'static>>(row: &Row, name: &str) -> Result<Option<T>> {
    Ok(row.get::<_, Option<TextColumn<T>>>(name)?.map(|TextColumn(code)| code))
}

/// Resolves the `names` among the result columns of `sql` once, for a query that reads many rows.
pub fn find_column_indexes<const N: usize>(
    db: &Connection,
    sql: &str,
    names: [&str; N],
) -> Result<[usize; N]> {
    let (statement, mut indexes) = (db.prepare_cached(sql)?, [0; N]);
    for (index, name) in indexes.iter_mut().zip(names) {
        *index = statement.column_index(name)?;
    }
    Ok(indexes)
}
