//! `longarm device approvals`.

use longarm_device::{Home, approvals::Approvals as Saved};

use crate::printing::printable;

#[derive(clap::Subcommand)]
pub enum Approvals {
    /// Show what was allowed for always
    List,
    /// Ask again about what was allowed for always
    Forget {
        /// Only the approvals whose folder or description holds this text
        #[arg(required_unless_present = "all")]
        text: Option<String>,
        /// Every one
        #[arg(long, conflicts_with = "text")]
        all: bool,
    },
}

impl Approvals {
    pub fn run(self, home: &Home) -> anyhow::Result<()> {
        match self {
            Self::List => {
                let saved = Saved::load(home)?.in_words();
                if saved.is_empty() {
                    say!("Nothing is allowed for always.");
                }
                for (folder, allowed) in saved {
                    say!("{}", if folder.is_empty() { "This computer" } else { &folder });
                    allowed.iter().for_each(|what| say!("  {}", printable(what)));
                }
            }
            Self::Forget { text, .. } => {
                let text = text.unwrap_or_default();
                let forgotten = Saved::edit(home, |saved| saved.forget(&text))?;
                anyhow::ensure!(
                    text.is_empty() || !forgotten.is_empty(),
                    "no approval holds {text:?}; `longarm device approvals list` shows them"
                );
                forgotten.iter().for_each(|what| say!("Forgot {}", printable(what)));
            }
        }
        Ok(())
    }
}
