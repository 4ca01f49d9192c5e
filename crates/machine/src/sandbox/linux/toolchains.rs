//! Finds the user's toolchains, without the settings and credentials that lie beside them.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::view::View;
use crate::process::Launch;

const IN_HOME: &str = "
    .rustup/toolchains .rustup/settings.toml .pyenv .rbenv .nvm .volta .asdf .sdkman/candidates .ghcup .opam
    .tool-versions .local/lib .local/pipx/venvs .bun/install/global miniconda3 anaconda3 miniforge3
    .local/share/fnm .local/share/mise .local/share/pipx/venvs .local/share/pnpm/global
    .local/share/uv/python .local/share/uv/tools .local/share/gem";

const NAMED_BY: &str = "
    RUSTUP_HOME PYENV_ROOT RBENV_ROOT NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
    JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME GOROOT DOTNET_ROOT GEM_HOME VIRTUAL_ENV CONDA_PREFIX";

const CERTIFICATES: &str = "
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    CARGO_HTTP_CAINFO PIP_CERT";

/// What the programs in a `bin` folder expect to find next to it.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];

pub(super) fn show(view: &mut View, launch: &Launch) {
    let variable = |name: &str| launch.env.get(OsStr::new(name)).map(Path::new);
    let home = variable("HOME").filter(|home| home.is_absolute());
    let real_home = home.and_then(|home| home.canonicalize().ok());
    let holds_home = |real: &Path| real_home.as_ref().is_some_and(|home| home.starts_with(real));

    for path in home.iter().flat_map(|home| IN_HOME.split_whitespace().map(|name| home.join(name))) {
        view.show(&path);
    }
    for root in NAMED_BY.split_whitespace().filter_map(variable) {
        if is_real_folder(root) && !holds_home(root) {
            view.show(root);
        }
    }
    CERTIFICATES.split_whitespace().filter_map(variable).for_each(|path| view.show(path));

    for folder in variable("PATH").iter().flat_map(std::env::split_paths) {
        if view.shows(&folder) {
            continue;
        }
        // A folder on the path can lie in some workspace, where a link to anywhere could take its place.
        let Some(real) = folder.canonicalize().ok().filter(|real| holds_programs(real)) else { continue };
        view.show(&folder);
        for beside in real.parent().filter(|prefix| !holds_home(prefix)).into_iter().flat_map(beside_bin) {
            view.show(&beside);
        }
    }
    if launch.program.is_absolute() && launch.program.is_file() {
        view.show(&launch.program);
    }
    if let Some(home) = home {
        view.make_folder(home);
    }
}

fn holds_programs(folder: &Path) -> bool {
    ["bin", "sbin", ".bin", "shims"].iter().any(|name| folder.ends_with(name))
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn beside_bin(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let stays_there = move |path: &PathBuf| path.canonicalize().is_ok_and(|real| real.starts_with(prefix));
    BESIDE_BIN.iter().map(|name| prefix.join(name)).filter(stays_there)
}
