//! Random secrets, and the hashes that are stored in their place.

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
