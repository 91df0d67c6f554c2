//! The base64, hex and JSON encodings of the wire.

/// Padded standard base64, which the wire uses for all binary fields.
pub const BASE64: base64_simd::Base64 = base64_simd::STANDARD;

/// `value` must contain no map with non-string keys.
pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("wire types have string keys only")
}

/// Returns `None` unless `hex` is exactly `2 * N` hex digits.
pub fn decode_hex<const N: usize>(hex: &str) -> Option<[u8; N]> {
    // The length check rejects the "0x" prefix, which the decoder would accept.
    const_hex::decode_to_array(hex).ok().filter(|_| hex.len() == 2 * N)
}
