//! Shows whatever the owner's `PATH` leads to, without the settings and credentials that lie beside it.

use std::{
    env,
    fs::{self, File},
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::{
    environment::in_home,
    exposure,
    protected::{self, end_of},
    sandbox::linux::view::View,
};

/// Shims and virtual environments lead into these, in ways that cannot be read off them.
const IN_HOME: &str = "
    .rustup/toolchains .rustup/settings.toml .pyenv .rbenv .nvm .volta .asdf .sdkman/candidates .ghcup .opam
    .tool-versions .config/mise .local/state/mise .local/lib .local/pipx/venvs .bun/install/global miniconda3 anaconda3
    miniforge3 .local/share/fnm .local/share/mise .local/share/pipx/venvs .local/share/pnpm/global
    .local/share/uv/python .local/share/uv/tools .local/share/gem .cache/ms-playwright .cache/puppeteer .cache/Cypress";

const NAMED_BY: &str = "
    PYENV_ROOT RBENV_ROOT NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR JAVA_HOME MAVEN_HOME
    GRADLE_HOME ANDROID_HOME GOROOT DOTNET_ROOT GEM_HOME VIRTUAL_ENV CONDA_PREFIX PLAYWRIGHT_BROWSERS_PATH
    LD_LIBRARY_PATH PYTHONPATH NODE_PATH PKG_CONFIG_PATH CPATH LIBRARY_PATH
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    CARGO_HTTP_CAINFO PIP_CERT";

/// What the programs in a `bin` folder expect to find next to it.
const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];

/// A folder with one of these beside `bin` holds an installed program and nothing else: conda, a JDK, Go or Maven.
const INSTALLED: [&str; 4] = ["conda-meta", "lib/jvm.cfg", "pkg/tool", "bin/m2.conf"];

pub(in crate::sandbox) fn show(view: &mut View) {
    IN_HOME.split_whitespace().filter_map(in_home).for_each(|path| view.show(&path));
    for path in NAMED_BY.split_whitespace().flat_map(paths_in) {
        if !holds_home(&end_of(&path)) {
            view.show(&path);
        }
    }
    for folder in paths_in("PATH") {
        let real = end_of(&folder);
        if view.is_writable(&real) || holds_home(&real) {
            continue;
        }
        let is_systems = real.starts_with("/usr") && !real.starts_with("/usr/local");
        if !is_systems {
            view.watch_and_show(&folder);
            show_installation(view, &real);
        }
        // Where a sandbox can write, a link or a first line could lead anywhere.
        if !is_systems && exposure::folder_on_the_way_to(&folder).is_none() {
            fs::read_dir(&real).into_iter().flatten().flatten().for_each(|it| show_program(view, &it.path()));
        }
    }
}

/// Shows a program, what it is a link to, and its interpreter.
pub(in crate::sandbox) fn show_program(view: &mut View, program: &Path) {
    let mut next = Some(program.to_owned());
    for _ in 0..4 {
        let Some(path) = next.take().filter(|path| path.is_file()) else { return };
        // A virtual environment is found from the link, and its Python from the link's end.
        let folders = [path.parent().map(end_of), end_of(&path).parent().map(Into::into)];
        view.show(&path);
        if exposure::folder_on_the_way_to(&path).is_some() {
            return;
        }
        for folder in folders.into_iter().flatten() {
            if !view.shows(&folder) {
                show_folder_of_program(view, &folder);
            }
        }
        next = interpreter_of(&path);
    }
}

fn show_folder_of_program(view: &mut View, folder: &Path) {
    let packages = folder.ancestors().filter(|outer| outer.ends_with("node_modules")).last();
    // The home folder and those right in it, such as Downloads, hold much else.
    let is_its_own = !holds_home(folder) && (folder.parent() != protected::home() || folder.ends_with("bin"));
    if let Some(folder) = packages.or(is_its_own.then_some(folder)) {
        view.show(folder);
        show_installation(view, folder);
    }
}

fn show_installation(view: &mut View, real: &Path) {
    let is_bin = ["bin", "sbin", ".bin"].iter().any(|name| real.ends_with(name));
    let Some(prefix) = real.parent().filter(|prefix| is_bin && view.shows(real) && !holds_home(prefix))
    else {
        return;
    };
    let is_installation =
        prefix.ends_with("node_modules") || INSTALLED.iter().any(|it| prefix.join(it).exists());
    if is_installation && exposure::folder_of(prefix).is_none() {
        return view.show(prefix);
    }
    // Every program keeps its data in the one of the home folder.
    let beside = BESIDE_BIN.iter().filter(|name| **name != "share" || !prefix.ends_with(".local"));
    beside
        .map(|name| prefix.join(name))
        .filter(|it| end_of(it).starts_with(prefix))
        .for_each(|it| view.show(&it));
}

fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let name = start.strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace).next()?;
    Some(PathBuf::from(std::ffi::OsStr::from_bytes(name))).filter(|path| path.is_absolute())
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

fn holds_home(real: &Path) -> bool {
    protected::home().is_some_and(|home| home.starts_with(real))
}
