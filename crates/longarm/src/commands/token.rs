//! `longarm token`.

use anyhow::Context;
use longarm_identity::{accounts, grants};
use longarm_protocol::{Scope, Scopes};
use longarm_store::{PgPool, settings};

use crate::database;

#[derive(clap::Args)]
pub struct Token {
    #[command(flatten)]
    database: database::Choice,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token, and print it this once
    Create {
        #[arg(long, value_name = "NAME")]
        account: String,
        /// agents, read, write, shell, mcp, models, model-admin or approve [default: all but the last two]
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
        scopes: Vec<Scope>,
        /// A label to know it by
        #[arg(long, default_value = "token")]
        name: String,
    },
    /// List the tokens and connected apps in force
    List {
        #[arg(long, value_name = "NAME")]
        account: Option<String>,
    },
    /// Revoke a token at once, and cancel its unfinished tasks
    Revoke {
        /// Its id from `token list`, or the token itself
        id: String,
    },
}

impl Token {
    pub async fn run(self) -> anyhow::Result<()> {
        self.database.visit(async |db| self.action.run(db).await).await
    }
}

impl Action {
    async fn run(self, db: &PgPool) -> anyhow::Result<()> {
        match self {
            Self::Create { account, scopes, name } => {
                let scopes =
                    if scopes.is_empty() { Scopes::defaults() } else { scopes.into_iter().collect() };
                let (id, token) =
                    grants::create_token(db, accounts::named(db, &account).await?.id, &name, scopes).await?;
                say!("{token}");
                remark!("Made token {id}, with the scopes: {scopes}.");
                remark!(
                    "Next: send it as the bearer to {}/mcp, or set LONGARM_TOKEN and try `longarm call list_devices`.",
                    settings::public_url(db).await?
                );
            }
            Self::List { account } => {
                let account = match account {
                    Some(name) => Some(accounts::named(db, &name).await?.id),
                    None => None,
                };
                let all = grants::list(db, account).await?;
                for grant in &all {
                    let used = grant
                        .last_used_at
                        .map_or("never used".into(), |time| format!("used {}", time.date_naive()));
                    say!("{}\t{}\t{}\t{}\t{used}", grant.id, grant.account, grant.name, grant.scopes);
                }
                if all.is_empty() {
                    remark!("There are no tokens. Make one with `longarm token create --account NAME`.");
                }
            }
            Self::Revoke { id } => {
                let id = match id.parse() {
                    Ok(id) => id,
                    Err(_) => grants::of_token(db, &id)
                        .await?
                        .context("there is no such token; see `longarm token list`")?,
                };
                grants::revoke(db, id, None).await?;
                remark!("Revoked {id}. Its unfinished tasks are being cancelled.");
            }
        }
        Ok(())
    }
}
