//! The `expires` column: any date that has exactly one interpretation, with an optional time.

use doorkeep_proto::{Timestamp, to_proto_timestamp};
use jiff::{
    civil::{Date, Time},
    tz::Offset,
};

use super::error::CellError;

/// These apply to a date's three fields, joined by `/`. A leading year allows only one order.
const YEAR_FIRST_FORMAT: &str = "%Y/%m/%d";
const YEAR_LAST_FORMATS: [&str; 6] = ["%d/%m/%Y", "%m/%d/%Y", "%d/%b/%Y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y"];
/// The times that are not ISO 8601.
const TIME_FORMATS: [&str; 4] = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"];
/// `%Y` also matches a two-digit year, whose century and position are ambiguous.
const MIN_YEAR: i16 = 1000;

pub fn parse_expiry(cell: &str) -> Result<Timestamp, CellError> {
    let (fields, time) = split_date(cell);
    let is_year_first = fields.bytes().take_while(u8::is_ascii_digit).count() == 4;
    let formats = if is_year_first { &[YEAR_FIRST_FORMAT][..] } else { &YEAR_LAST_FORMATS };
    let mut dates = formats
        .iter()
        .filter_map(|format| Date::strptime(format, &fields).ok())
        .filter(|date| date.year() >= MIN_YEAR);
    let date = dates.next();
    if let Some(date) = date
        && let Some(other) = dates.find(|other| *other != date)
    {
        return Err(CellError::AmbiguousDate { cell: cell.into(), first: date, second: other });
    }
    let instant = date
        .and_then(|date| combine_date_and_time(date, time))
        .ok_or_else(|| CellError::InvalidDate(cell.into()))?;
    Ok(to_proto_timestamp(doorkeep_domain::Timestamp::from_millis(instant.as_millisecond())))
}

/// Returns the first three fields of `cell` joined by `/`, and the time after them. A field is a
/// run of digits or of letters.
fn split_date(cell: &str) -> (String, &str) {
    let mut remainder = cell;
    let fields = [(); 3].map(|()| {
        let text = remainder.trim_start_matches(['/', '-', '.', ',', ' ', '\u{a0}']);
        let is_field_character =
            if text.starts_with(char::is_numeric) { char::is_numeric } else { char::is_alphabetic };
        remainder = text.trim_start_matches(is_field_character);
        &text[..text.len() - remainder.len()]
    });
    (fields.join("/"), remainder)
}

/// A time without an offset is in UTC, and a date without a time means its start.
fn combine_date_and_time(date: Date, time: &str) -> Option<jiff::Timestamp> {
    let time = time.trim_end_matches("UTC").trim_start_matches(['T', 't', ',']).trim();
    if !time.is_empty()
        && let Ok(instant) = format!("{date}T{time}").parse()
    {
        return Some(instant);
    }
    let civil_time = match time {
        "" => Time::midnight(),
        // Parsing a civil time would discard a zone annotation such as `[Europe/Paris]`.
        _ if time.contains('[') => return None,
        _ => {
            TIME_FORMATS.iter().find_map(|format| Time::strptime(format, time).ok()).or(time.parse().ok())?
        }
    };
    Offset::UTC.to_timestamp(date.to_datetime(civil_time)).ok()
}
