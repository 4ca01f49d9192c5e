//! `longarm rotate-signing-key`.

use longarm_identity::oauth::keys;

use crate::database;

#[derive(clap::Args)]
pub struct Rotate {
    #[command(flatten)]
    database: database::Choice,
    /// Refuse the old keys' tokens at once, as after a leak
    #[arg(long)]
    revoke_old: bool,
}

impl Rotate {
    pub async fn run(self) -> anyhow::Result<()> {
        self.database.visit(async |db| Ok(keys::rotate(db, self.revoke_old).await?)).await?;
        let old = if self.revoke_old { "are refused from now on" } else { "last out their hour" };
        remark!(
            "Made a new signing key. Older access tokens {old}. Apps renew theirs without signing in again."
        );
        Ok(())
    }
}
