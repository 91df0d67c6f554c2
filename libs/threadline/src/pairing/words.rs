//! The short authentication string of two public keys: twelve BIP-39 words.

use bip39::Language;

use crate::{identity::PublicKey, pairing::hkdf::derive_bytes};

const BITS_PER_WORD: usize = 11;

/// The order of the keys does not matter, so the two sides' words differ only if a key was substituted.
pub fn derive_words(first_key: PublicKey, second_key: PublicKey) -> [&'static str; 12] {
    let mut keys = [*first_key.as_bytes(), *second_key.as_bytes()];
    keys.sort_unstable();
    let bits: [u8; 17] = derive_bytes(keys.as_flattened(), &[], "threadline-sas-v2");
    let get_bit = |index: usize| usize::from(bits[index / 8] >> (7 - index % 8) & 1);
    std::array::from_fn(|word_index| {
        let list_index = (0..BITS_PER_WORD)
            .fold(0, |list_index, offset| list_index << 1 | get_bit(word_index * BITS_PER_WORD + offset));
        Language::English.word_list()[list_index]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_match_the_known_vector_in_either_key_order() {
        let alice = "b90f917c197d2b6210a7350fc90f7a84f45027e623de76588051e3081f315690".parse().unwrap();
        let bob = "7aefcfc2a42b73e2cf1ca32bb290e327a1fe5a3b542b8e78cc1535a13d9cb3b7".parse().unwrap();
        assert_eq!(
            derive_words(alice, bob).join(" "),
            "mad bulk adapt ride roast fresh genre vocal disorder meat reopen wonder"
        );
        assert_eq!(derive_words(alice, bob), derive_words(bob, alice));
    }
}
