//! The build of PostgreSQL that is downloaded when none is installed.

use std::{
    env::consts::{ARCH, OS},
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::ensure;
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

const SOURCE: &str = "https://github.com/theseus-rs/postgresql-binaries/releases/download";
const VERSION: &str = "18.4.0";
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A `.tar.gz` of PostgreSQL that holds the folder `name`, with `bin` inside.
pub struct Release {
    pub major: u32,
    pub name: String,
    pub url: String,
    pub sha256: String,
}

impl Release {
    pub(super) const MAJOR: u32 = 18;

    pub(super) fn pinned() -> Option<Self> {
        let (system, sha256) = match (OS, ARCH) {
            ("linux", "x86_64") => {
                ("unknown-linux-gnu", "65c06cf318b9a57525d842d658d6d18cd461d12b3a89b57d6d8ed7cccbe2db53")
            }
            ("linux", "aarch64") => {
                ("unknown-linux-gnu", "569984d426365c6ca3c197d2b3a999b73161ff1f3abc963824a8c3624620e5dd")
            }
            ("macos", "x86_64") => {
                ("apple-darwin", "cbc38067a795d10bbddc730e61c835df0b351c36a7bd2544d388790fcf50aa4d")
            }
            ("macos", "aarch64") => {
                ("apple-darwin", "1b68828f524b638a24918e258b173d0f16773547a0d3b83d9ba74473b61649f2")
            }
            _ => return None,
        };
        let name = format!("postgresql-{VERSION}-{ARCH}-{system}");
        Some(Self {
            major: Self::MAJOR,
            url: format!("{SOURCE}/{VERSION}/{name}.tar.gz"),
            name,
            sha256: sha256.into(),
        })
    }

    /// Downloads and unpacks the release in `downloads` unless it is there already, and returns its `bin` folder.
    /// Nothing is unpacked before the checksum matches, and the folder appears whole or not at all.
    pub async fn install(&self, downloads: &Path) -> anyhow::Result<PathBuf> {
        let installed = downloads.join(&self.name);
        if !installed.exists() {
            tracing::info!("PostgreSQL is not installed; downloading {}", self.url);
            let client = reqwest::Client::builder()
                .connect_timeout(STALL_TIMEOUT)
                .read_timeout(STALL_TIMEOUT)
                .build()?;
            let archive = client.get(&self.url).send().await?.error_for_status()?.bytes().await?;
            ensure!(
                hex::encode(Sha256::digest(&archive)) == self.sha256,
                "{} has the wrong checksum",
                self.url
            );

            fs::create_dir_all(downloads)?;
            fs::set_permissions(downloads, Permissions::from_mode(0o755))?;
            let staging = tempfile::tempdir_in(downloads)?;
            tar::Archive::new(GzDecoder::new(&archive[..])).unpack(staging.path())?;
            let moved = fs::rename(staging.path().join(&self.name), &installed);
            // Another process may have installed it meanwhile.
            if !installed.exists() {
                moved?;
            }
        }
        Ok(installed.join("bin"))
    }
}
