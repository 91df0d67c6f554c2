//! HKDF-SHA256 with an output of any length.

use aws_lc_rs::hkdf::{HKDF_SHA256, KeyType, Salt};

pub fn derive_bytes<const LENGTH: usize>(secret: &[u8], salt: &[u8], label: &str) -> [u8; LENGTH] {
    struct Length(usize);
    impl KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }
    let mut output = [0; LENGTH];
    Salt::new(HKDF_SHA256, salt)
        .extract(secret)
        .expand(&[label.as_bytes()], Length(LENGTH))
        .and_then(|material| material.fill(&mut output))
        .expect("LENGTH is within HKDF's output limit");
    output
}

#[cfg(test)]
mod tests {
    /// The keys and the id are from instar's published `instar-vectors.json`.
    #[test]
    fn derived_pairing_id_matches_instar() {
        let sorted_keys = const_hex::decode(concat!(
            "7aefcfc2a42b73e2cf1ca32bb290e327a1fe5a3b542b8e78cc1535a13d9cb3b7",
            "b90f917c197d2b6210a7350fc90f7a84f45027e623de76588051e3081f315690",
        ));
        let id: [u8; 16] = super::derive_bytes(&sorted_keys.unwrap(), &[], "threadline-pairing-id-v2");
        assert_eq!(const_hex::encode(id), "8584a89b9208a9542d176f527f10c6b8");
    }
}
