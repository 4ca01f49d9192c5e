//! Finds PostgreSQL programs that match the data: installed ones first, else a download.

use std::{
    cmp::Reverse,
    env, fs, iter,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, anyhow};
use longarm_machine::environment::{find_program, trusted_path};

use super::{cluster::Cluster, release::Release};

const OLDEST_VERSION: u32 = 15;
const OVERRIDE: &str = "LONGARM_POSTGRES_BIN";
/// The server's user could not run programs from inside root's private state folder.
const DOWNLOADS_OF_ROOT: &str = "/var/lib/longarm-postgres";

/// Folders that hold one installation for each version, and how the installations' names start.
const USUAL_PLACES: &[(&str, &str)] = &[
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/lib", "postgresql"),
    ("/usr/lib64", "postgresql"),
    ("/usr/local", "pgsql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
    ("/opt/local/lib", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
    ("/Library/PostgreSQL", ""),
];

/// The folder that holds `postgres` and `initdb`.
pub fn find(cluster: &Cluster) -> anyhow::Result<PathBuf> {
    let needed = cluster.version()?;
    let fits = |version: u32| needed.map_or(version >= OLDEST_VERSION, |needed| version == needed);
    let usable = |bin: &PathBuf| version_of(bin, cluster).is_some_and(fits);
    let wanted = match needed {
        Some(version) => format!("PostgreSQL {version}, which wrote the data in {}", cluster.home.display()),
        None => format!("PostgreSQL {OLDEST_VERSION} or newer"),
    };

    if let Some(bin) = env::var_os(OVERRIDE).filter(|bin| !bin.is_empty()) {
        let bin = std::path::absolute(bin)?;
        return Some(bin)
            .filter(usable)
            .with_context(|| format!("{OVERRIDE} must name the bin folder of {wanted}"));
    }
    if let Some(bin) = installed().find(usable) {
        return Ok(bin);
    }

    let missing = |why: String| {
        let command = install_command(needed);
        anyhow!("cannot find {wanted}{why}: install it with `{command}`, or pass --database-url")
    };
    let release =
        Release::pinned().filter(|release| fits(release.major)).ok_or_else(|| missing(String::new()))?;
    let downloads =
        if cluster.user.is_another() { DOWNLOADS_OF_ROOT.into() } else { cluster.home.join("programs") };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let bin = runtime
        .block_on(release.install(&downloads))
        .map_err(|error| missing(format!(", and the download failed ({})", error.root_cause())))?;
    Some(bin)
        .filter(usable)
        .ok_or_else(|| missing(", and the downloaded build does not run on this system".into()))
}

fn installed() -> impl Iterator<Item = PathBuf> {
    let on_path = which::which_in_all("postgres", trusted_path(), "/").into_iter().flatten();
    let on_path = on_path.filter_map(|program| Some(program.canonicalize().ok()?.parent()?.to_owned()));
    let configured =
        iter::once_with(|| stdout_of(Command::new(find_program("pg_config")?).arg("--bindir"))).flatten();
    let usual = USUAL_PLACES.iter().flat_map(|(parent, prefix)| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let mut found: Vec<_> =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).collect();
        found.sort_by_key(|entry| Reverse(entry.file_name()));
        found.into_iter().map(|entry| entry.path().join("bin"))
    });
    on_path.chain(usual).chain(configured.map(PathBuf::from))
}

/// Asks as the server's user, which also rules out programs that it cannot run.
fn version_of(bin: &Path, cluster: &Cluster) -> Option<u32> {
    bin.join("initdb").exists().then_some(())?;
    // For example "postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)".
    let banner = stdout_of(cluster.user.command(&bin.join("postgres")).arg("--version"))?;
    banner.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

fn stdout_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn install_command(version: Option<u32>) -> String {
    let suffix = |separator: &str| version.map(|version| format!("{separator}{version}")).unwrap_or_default();
    let has = |program: &str| find_program(program).is_some();
    if cfg!(target_os = "macos") {
        format!("brew install postgresql@{}", version.unwrap_or(Release::MAJOR))
    } else if has("dnf") {
        format!("sudo dnf install postgresql{}-server", suffix(""))
    } else if has("zypper") {
        format!("sudo zypper install postgresql{}-server", suffix(""))
    } else if has("apk") {
        format!("sudo apk add postgresql{}", suffix(""))
    } else if has("pacman") {
        "sudo pacman -S postgresql".into()
    } else {
        format!("sudo apt install postgresql{}", suffix("-"))
    }
}
