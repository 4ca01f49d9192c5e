//! Password hashing.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier},
};
use futures_util::future::OptionFuture;
use longarm_protocol::{Result, refuse};
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;

const LENGTH: std::ops::RangeInclusive<usize> = 8..=1024;

pub(crate) async fn hash(password: &str) -> Result<String> {
    if !LENGTH.contains(&password.chars().count()) {
        refuse!(InvalidArgument, "Choose a password of {} to {} characters.", LENGTH.start(), LENGTH.end());
    }
    let hashed =
        with_argon2(password, |argon2, password| argon2.hash_password(password).map(|hash| hash.to_string()));
    Ok(hashed.await.expect("the default parameters and a random salt are valid"))
}

pub(crate) async fn hash_if_given(password: Option<&str>) -> Result<Option<String>> {
    OptionFuture::from(password.map(hash)).await.transpose()
}

/// With nothing stored it takes as long, so that the time tells nobody which accounts exist.
pub(crate) async fn matches(password: &str, stored: Option<String>) -> bool {
    with_argon2(password, move |argon2, password| match stored {
        Some(stored) => argon2.verify_password(password, stored.as_str()).is_ok(),
        None => {
            let _ = std::hint::black_box(argon2.hash_password(password));
            false
        }
    })
    .await
}

/// Each hash takes 19 MB and a core for some milliseconds, so few run at once, and none on the runtime's threads.
async fn with_argon2<T: Send + 'static>(
    password: &str,
    work: impl FnOnce(Argon2, &[u8]) -> T + Send + 'static,
) -> T {
    static SLOTS: Semaphore = Semaphore::const_new(2);
    let slot = SLOTS.acquire().await;
    // Keyboards differ in how they encode one accented letter.
    let password: String = password.nfkc().collect();
    let hashing = tokio::task::spawn_blocking(move || {
        let _slot = slot;
        work(Argon2::default(), password.as_bytes())
    });
    hashing.await.expect("hashing does not panic")
}
