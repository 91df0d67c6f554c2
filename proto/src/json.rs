//! How fields are encoded in the JSON of the command line and the console: enums as the manual spells them, times in RFC 3339.

use std::{fmt::Display, str::FromStr};

use prost_types::{Duration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// Zero means "not set", which prints as null.
pub fn serialize_enum<E, S>(number: &i32, serializer: S) -> Result<S::Ok, S::Error>
where
    E: TryFrom<i32> + Into<&'static str>,
    S: Serializer,
{
    E::try_from(*number).ok().filter(|_| *number != 0).map(Into::into).serialize(serializer)
}

pub fn serialize_timestamp<S: Serializer>(
    time: &Option<Timestamp>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(|time| time.to_string()).serialize(serializer)
}

pub fn serialize_duration<S: Serializer>(
    duration: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    duration.map(|duration| duration.to_string()).serialize(serializer)
}

pub fn deserialize_enum<'de, E, D>(deserializer: D) -> Result<i32, D::Error>
where
    E: FromStr<Err: Display> + Into<i32>,
    D: Deserializer<'de>,
{
    Ok(deserialize_from_str::<E, D>(deserializer)?.map_or(0, Into::into))
}

pub use self::{deserialize_from_str as deserialize_duration, deserialize_from_str as deserialize_timestamp};

pub fn deserialize_from_str<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: FromStr<Err: Display>,
    D: Deserializer<'de>,
{
    let text = Option::<String>::deserialize(deserializer)?;
    text.map(|text| text.parse().map_err(|cause| D::Error::custom(format!("{text:?}: {cause}")))).transpose()
}
