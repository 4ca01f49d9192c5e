//! `longarm account` and `longarm pairing-code`.

use anyhow::Context;
use longarm_identity::{accounts, codes};
use longarm_store::{PgPool, settings};

use crate::database;

#[derive(clap::Args)]
pub struct Account {
    #[command(flatten)]
    database: database::Choice,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add an account
    Add(Named),
    /// List the accounts
    List,
    /// Let a person back in: print a link that sets a new password, and remove their second factor
    Recover { name: String },
    /// After a leak: replace an account's password, and revoke its tokens and apps
    Reset(Named),
    /// Delete an account and all that it owns
    Remove { name: String },
}

#[derive(clap::Args)]
struct Named {
    name: String,
    /// Read the password from standard input; without this, a one-use link sets it
    #[arg(long)]
    password_stdin: bool,
}

impl Account {
    pub async fn run(self) -> anyhow::Result<()> {
        let password = match &self.action {
            Action::Add(named) | Action::Reset(named) if named.password_stdin => Some(read_password()?),
            _ => None,
        };
        self.database.visit(async |db| self.action.run(db, password.as_deref()).await).await
    }
}

impl Action {
    async fn run(&self, db: &PgPool, password: Option<&str>) -> anyhow::Result<()> {
        match self {
            Self::Add(Named { name, .. }) => {
                let account = accounts::add(db, name, password).await?;
                remark!("Added the account {}.", account.name);
                offer_link(db, &account, password).await?;
                remark!(
                    "Next: on a computer, run `longarm device pair {}`.",
                    settings::public_url(db).await?
                );
            }
            Self::Recover { name } => {
                let account = accounts::named(db, name).await?;
                accounts::recover(db, account.id).await?;
                remark!(
                    "The account {} has no second factor or recovery codes now. Its apps, tokens and computers stay connected.",
                    account.name
                );
                offer_link(db, &account, None).await?;
            }
            Self::Reset(Named { name, .. }) => {
                let account = accounts::named(db, name).await?;
                accounts::reset(db, account.id, password).await?;
                remark!(
                    "Reset the account {}. Its apps must sign in again, and its tokens, notification channels and second factor be made again.",
                    account.name
                );
                offer_link(db, &account, password).await?;
            }
            Self::Remove { name } => {
                let account = accounts::named(db, name).await?;
                accounts::remove(db, account.id).await?;
                remark!("Removed the account {}, with its devices, tokens and tasks.", account.name);
            }
            Self::List => {
                let all = accounts::list(db).await?;
                for account in &all {
                    let password = if account.has_password { "" } else { "\tno password yet" };
                    say!("{}\tadded {}{password}", account.name, account.created_at.date_naive());
                }
                if all.is_empty() {
                    remark!("There are no accounts. Add one with `longarm account add NAME`.");
                }
            }
        }
        Ok(())
    }
}

async fn offer_link(db: &PgPool, account: &accounts::Account, password: Option<&str>) -> anyhow::Result<()> {
    if password.is_none() {
        remark!(
            "This link sets its password. It works once, for {} hours:",
            codes::SET_PASSWORD.lifetime.num_hours()
        );
        say!("{}", codes::password_link(db, &settings::public_url(db).await?, account.id).await?);
    }
    Ok(())
}

fn read_password() -> anyhow::Result<String> {
    let text =
        std::io::read_to_string(std::io::stdin()).context("cannot read the password; pipe it in as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

#[derive(clap::Args)]
pub struct PairingCode {
    #[command(flatten)]
    database: database::Choice,
    /// The account that the computer will belong to
    #[arg(long, value_name = "NAME")]
    account: String,
}

impl PairingCode {
    pub async fn run(self) -> anyhow::Result<()> {
        let issue = async |db: &PgPool| {
            say!("{}", codes::issue(db, codes::PAIRING, accounts::named(db, &self.account).await?.id).await?);
            let (minutes, url) = (codes::PAIRING.lifetime.num_minutes(), settings::public_url(db).await?);
            remark!("Next, within {minutes} minutes, on the computer: longarm device pair {url} --code CODE");
            Ok(())
        };
        self.database.visit(issue).await
    }
}
