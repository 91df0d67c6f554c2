//! Arguments and value parsers that several commands share.

use std::{str::FromStr, time::Duration};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use doorkeep_session::settings::PRESETS;
use doorkeep_threadline::MAX_BODY_BYTES;
use strum::VariantArray;

use crate::{error::CliError, input::read_argument};

#[derive(Clone, Copy, clap::Args)]
pub struct LimitOption {
    /// Show at most this many rows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
}

impl LimitOption {
    /// Returns the `limit` field of a request, in which 0 means no limit.
    pub fn to_request_limit(self) -> u64 {
        self.limit.unwrap_or(0)
    }
}

#[derive(clap::Args)]
pub struct TextArgument {
    /// The text, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl TextArgument {
    pub fn read_text(self) -> Result<String> {
        read_argument(self.text, MAX_BODY_BYTES)
    }
}

/// Parses the name of a variant of `T`, and lists the names in the help.
pub fn create_enum_parser<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Copy + Into<&'static str> + FromStr<Err = strum::ParseError> + Send + Sync,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(|&variant| variant.into()))
        .try_map(|name| name.parse::<T>())
}

pub fn create_preset_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(PRESETS.map(|(name, _)| name))
}

/// Converts the value of `option` to a request's duration field.
pub fn convert_duration<T: TryFrom<Duration>>(
    option: &'static str,
    duration: Option<Duration>,
) -> Result<Option<T>> {
    duration.map(T::try_from).transpose().ok().context(CliError::DurationOutOfRange { option })
}
