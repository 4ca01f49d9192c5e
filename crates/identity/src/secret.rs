//! Random secrets, and the hashes that are stored in their place.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::*;
use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

/// 256 random bits. The prefix tells people and secret scanners what it is.
pub fn generate(prefix: &str) -> String {
    format!("{prefix}_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

/// A fast hash is enough, since these cannot be guessed.
pub fn hash(secret: &str) -> Hash {
    Sha256::digest(secret).into()
}

/// For ES256, in PKCS #8.
pub(crate) fn generate_signing_key() -> Vec<u8> {
    let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).and_then(|pair| pair.to_pkcs8v1());
    key.expect("the system gives random numbers").as_ref().to_vec()
}
