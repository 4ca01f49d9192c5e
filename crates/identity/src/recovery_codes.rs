//! Codes that a person keeps on paper. Each stands in once for a lost password or authenticator.

use longarm_protocol::{AccountId, Result};
use rand::seq::IndexedRandom;
use sqlx::{PgConnection, PgExecutor, PgPool};

use crate::secret;

const COUNT: usize = 8;

/// None looks like another. Sixteen of them make 79 bits.
const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
const GROUPS: usize = 4;
const GROUP: usize = 4;

/// Makes a new set, in place of any earlier one. It is shown this once.
pub async fn renew(transaction: &mut PgConnection, account: AccountId) -> Result<Vec<String>> {
    let group = |_| {
        String::from_iter(
            (0..GROUP).filter_map(|_| ALPHABET.choose(&mut rand::rng())).map(|&letter| letter as char),
        )
    };
    let codes = Vec::from_iter((0..COUNT).map(|_| Vec::from_iter((0..GROUPS).map(group)).join("-")));
    let hashes = Vec::from_iter(codes.iter().map(|code| secret::hash(&as_typed(code)).to_vec()));
    sqlx::query!(
        "WITH voided AS (DELETE FROM recovery_codes WHERE account_id = $1)
         INSERT INTO recovery_codes SELECT $1, unnest($2::bytea[])",
        account.0,
        &hashes
    )
    .execute(transaction)
    .await?;
    Ok(codes)
}

pub async fn count(db: impl PgExecutor<'_>, account: AccountId) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count!" FROM recovery_codes WHERE account_id = $1"#,
        account.0
    );
    Ok(count.fetch_one(db).await?)
}

pub(crate) fn has_the_form(code: &str) -> bool {
    as_typed(code).len() == GROUPS * GROUP
}

/// False unless it is one of the account's that has not been used.
pub async fn spend(db: &PgPool, account: AccountId, code: &str) -> Result<bool> {
    let spend = sqlx::query!(
        "DELETE FROM recovery_codes WHERE account_id = $1 AND code_hash = $2",
        account.0,
        secret::hash(&as_typed(code)) as _
    );
    Ok(spend.execute(db).await?.rows_affected() > 0)
}

/// In any case, with or without its dashes.
fn as_typed(code: &str) -> String {
    code.to_ascii_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "")
}
