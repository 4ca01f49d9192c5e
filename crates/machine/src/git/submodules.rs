//! Where a submodule's checkout and its repository's record of it disagree.

use longarm_protocol::{Result, refuse};

use super::{Commit, Repository};

impl Repository {
    /// The checked-out ones that lack the commit which `HEAD` records, as after a pull. Committing one would take back
    /// somebody's update.
    pub async fn stale_submodules(&self) -> Result<Vec<String>> {
        let mut stale = Vec::new();
        for (path, submodule) in self.submodules().await? {
            if let Some(recorded) = self.recorded_commit(&submodule, "HEAD").await?
                && (submodule.resolve(&recorded).await?.is_none()
                    || submodule.is_ancestor("HEAD", &recorded).await?
                        && !submodule.is_ancestor(&recorded, "HEAD").await?)
            {
                stale.push(path);
            }
        }
        Ok(stale)
    }

    /// Refuses a push that names a submodule's unpushed commit, where the owner's git would look.
    pub async fn check_submodules_pushed(&self, commit: &Commit) -> Result<()> {
        let looks = match self.config.get("push.recursesubmodules") {
            Some(setting) => super::config::means_on(setting),
            None => self.config.is_on("submodule.recurse"),
        };
        for (path, submodule) in if looks { self.submodules().await? } else { Vec::new() } {
            let Some(recorded) = self.recorded_commit(&submodule, &commit.id).await? else { continue };
            let unpushed =
                submodule.reading(["rev-list", "-1", "--ignore-missing", &recorded, "--not", "--remotes"]);
            if !unpushed.text().await?.is_empty() {
                refuse!(
                    Conflict,
                    "The submodule {path} has commits that are on no remote. Open it, and push there first."
                );
            }
        }
        Ok(())
    }

    async fn recorded_commit(&self, submodule: &Self, commit: &str) -> Result<Option<String>> {
        let entry = format!("{commit}:{}", self.below_top(submodule.top()).unwrap_or_default());
        self.reading(["rev-parse", "--verify", "--quiet", &entry]).answer().await
    }
}
