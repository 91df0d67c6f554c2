//! A JSON value with strict indexing.
//!
//! Indexing a `serde_json::Value` with a missing key returns null, so an assertion with a misspelt key can
//! pass. Indexing a [`Json`] panics instead. Use [`Json::get`] where a key may be absent.

use std::{
    collections::BTreeMap,
    fmt,
    ops::{Index, IndexMut},
    str::FromStr,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Like `serde_json::json!`, but returns a [`Json`].
#[macro_export]
macro_rules! json {
    ($($tokens:tt)+) => { $crate::Json::from(::serde_json::json!($($tokens)+)) };
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(from = "Value", untagged)]
pub enum Json {
    Array(Vec<Json>),
    Object(BTreeMap<String, Json>),
    /// Null, a boolean, a number or a string.
    Scalar(Value),
}

impl Json {
    /// Returns `None` if `key` is absent or this is not an object.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// Replaces this value with null, and returns the previous value.
    pub fn take(&mut self) -> Json {
        std::mem::take(self)
    }

    pub fn as_object(&self) -> Option<&BTreeMap<String, Json>> {
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.as_scalar()?.as_i64()
    }

    pub fn as_u64(&self) -> Option<u64> {
        self.as_scalar()?.as_u64()
    }

    pub fn is_string(&self) -> bool {
        self.as_str().is_some()
    }

    #[track_caller]
    pub fn expect_str(&self) -> &str {
        let Some(text) = self.as_str() else { panic!("{self:.2000} is not a string") };
        text
    }

    #[track_caller]
    pub fn expect_array(&self) -> &[Json] {
        let Self::Array(items) = self else { panic!("{self:.2000} is not an array") };
        items
    }

    fn as_scalar(&self) -> Option<&Value> {
        if let Self::Scalar(value) = self { Some(value) } else { None }
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::Scalar(Value::Null)
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::Object(fields.into_iter().map(|(key, value)| (key, value.into())).collect())
            }
            scalar => Self::Scalar(scalar),
        }
    }
}

impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Index<&str> for Json {
    type Output = Json;

    #[track_caller]
    fn index(&self, key: &str) -> &Json {
        let Some(value) = self.get(key) else { panic!("key {key:?} is missing from {self:.2000}") };
        value
    }
}

impl IndexMut<&str> for Json {
    #[track_caller]
    fn index_mut(&mut self, key: &str) -> &mut Json {
        assert!(self.get(key).is_some(), "key {key:?} is missing from {self:.2000}");
        let Self::Object(fields) = self else { unreachable!("only an object has keys") };
        fields.get_mut(key).unwrap()
    }
}

impl Index<usize> for Json {
    type Output = Json;

    #[track_caller]
    fn index(&self, index: usize) -> &Json {
        &self.expect_array()[index]
    }
}

impl IndexMut<usize> for Json {
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut Json {
        match self {
            Self::Array(items) => &mut items[index],
            other => panic!("{other:.2000} is not an array"),
        }
    }
}

macro_rules! impl_scalar_equality {
    ($receiver:ty: $($scalar:ty),+) => {$(
        impl PartialEq<$scalar> for $receiver {
            fn eq(&self, other: &$scalar) -> bool {
                self.as_scalar().is_some_and(|value| value == other)
            }
        }
    )+};
}
impl_scalar_equality!(Json: str, &str, String, bool, i32, usize);
impl_scalar_equality!(&Json: i32);

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "key \"stat\" is missing")]
    fn missing_key_panics() {
        assert_ne!(json!({"state": "failed"})["stat"], "failed");
    }

    #[test]
    #[should_panic(expected = "key \"stat\" is missing")]
    fn missing_key_is_not_inserted() {
        json!({"state": "failed"})["stat"].take();
    }

    #[test]
    fn null_value_differs_from_missing_key() {
        let value = json!({"rows": [{"detail": null}]});
        assert_eq!(
            (value["rows"][0].get("detail"), value["rows"][0].get("state")),
            (Some(&json!(null)), None)
        );
    }
}
