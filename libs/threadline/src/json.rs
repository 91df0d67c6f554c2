//! Parsing JSON that JavaScript serialized.

use serde::de::DeserializeOwned;

const ESCAPE_LENGTH: usize = r"\ud83d".len();

/// Parses `json`, reading each unpaired surrogate escape as U+FFFD.
///
/// JavaScript truncates strings by UTF-16 code units, and then serializes half of a surrogate pair.
pub fn parse_lossy<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&replace_unpaired_surrogates(json)))
}

pub fn replace_unpaired_surrogates(json: &[u8]) -> Vec<u8> {
    let read_code_unit = |index: usize| {
        let digits = json.get(index..index + ESCAPE_LENGTH)?.strip_prefix(br"\u")?;
        const_hex::decode_to_array(digits).ok().map(u16::from_be_bytes)
    };
    let (mut output, mut index) = (json.to_vec(), 0);
    while index < json.len() {
        index += match read_code_unit(index) {
            Some(0xd800..0xdc00) if matches!(read_code_unit(index + ESCAPE_LENGTH), Some(0xdc00..0xe000)) => {
                2 * ESCAPE_LENGTH
            }
            Some(0xd800..0xe000) => {
                output[index..index + ESCAPE_LENGTH].copy_from_slice(br"\ufffd");
                ESCAPE_LENGTH
            }
            _ if json[index] == b'\\' => 2,
            _ => 1,
        };
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        for (json, expected) in [
            (r#""cut \ud83d""#, "cut \u{fffd}"),
            (r#""\uDE00 tail""#, "\u{fffd} tail"),
            (r#""\ud83d\ud83d\ude00\ude00""#, "\u{fffd}😀\u{fffd}"),
            (r#""\\ud83d \ud83d\n""#, "\\ud83d \u{fffd}\n"),
        ] {
            assert_eq!(parse_lossy::<String>(json.as_bytes()).unwrap(), expected);
        }
        assert!(parse_lossy::<String>(br#""\ud83"#).is_err());
    }
}
