//! The sandbox on Linux.
//!
//! 1. bubblewrap makes the namespaces, and mounts the [`view`].
//! 2. Its first process is our [`init`], which hands the daemon its listening sockets and waits.
//! 3. The daemon's [`guard`] has the [`shield`] mount over the paths that [`protection`] names, lets the
//!    program start, and serves as its proxy.

mod ending;
mod exclusion;
mod guard;
pub(crate) mod init;
mod program;
mod projects;
mod protection;
mod repository;
pub(crate) mod shield;
mod stand_in;
mod toolchains;
mod view;

use std::{
    ffi::OsStr,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio_util::sync::CancellationToken;

pub use self::{ending::finish_cleaning_up, guard::Guard, stand_in::is_stand_in};
use self::{
    program::Program,
    protection::Protection,
    repository::Worktree,
    view::{View, with_real_folder},
};
use super::Confinement;
use crate::{
    environment::{self, Environment},
    process::{Command, Ending, Launch, Wrapper},
    protected::credential_stores,
    proxy::Gate,
};

/// Where a sandbox finds our own files.
mod inside {
    pub const BINARY: &str = "/run/longarm/longarm";
    pub const SOCKET: &str = "/run/longarm/socket";
    pub const SHARED: &str = "/run/longarm/shared";
    /// Reading it finds no file, and writing it meets a read-only folder.
    pub const NOWHERE: &str = "/run/longarm/shared/protected-by-longarm";
    pub const CACHE: &str = "/var/cache/longarm";
    /// Above the ports that the system hands out, so that it is in no program's way.
    pub const PROXY_PORT: u16 = 61080;
}

/// Each tool's variable, and its folder in the cache.
const CACHES: [(&str, &str); 9] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("pnpm_config_store_dir", "pnpm"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("GOMODCACHE", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("NUGET_PACKAGES", "nuget"),
];

/// Variables that point at what the sandbox does not show.
const OUT_OF_REACH: &str = "
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NPM_CONFIG_CACHE
    DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK XDG_RUNTIME_DIR";

/// What a daemon that runs as root could read among the system's files.
const ROOTS_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private";

/// A sandbox that was seen to work on this computer.
#[derive(Clone)]
pub struct Sandbox(Arc<Setup>);

struct Setup {
    bubblewrap: PathBuf,
    program: Program,
    state: PathBuf,
    /// Our own folder in the state.
    folder: PathBuf,
}

impl Sandbox {
    /// Runs a command in a sandbox. The error says why this computer has none, and how to mend that.
    pub async fn probe(state: &Path) -> Result<Self, String> {
        let search_path = environment::inherited().remove(OsStr::new("PATH"));
        let bubblewrap = which::which_in("bwrap", search_path, "/")
            .map_err(|_| "bubblewrap is not installed; install the package `bubblewrap`")?;
        let sandbox = Self::prepare(bubblewrap, state)
            .await
            .map_err(|error| format!("cannot prepare the sandbox in {}: {error}", state.display()))?;
        sandbox.try_out().await.map_err(|error| {
            format!("bubblewrap does not work here ({error}); it needs Linux 5.12 and user namespaces")
        })?;
        Ok(sandbox)
    }

    async fn prepare(bubblewrap: PathBuf, state: &Path) -> io::Result<Self> {
        let shared = state.join("sandbox/shared");
        fs::create_dir_all(&shared)?;
        fs::write(shared.join("gitconfig"), repository::identity().await)?;
        shield::prepare(&shared)?;
        let state = state.canonicalize()?;
        let folder = state.join("sandbox");
        Ok(Self(Arc::new(Setup { bubblewrap, program: Program::with_spare_in(&folder), state, folder })))
    }

    async fn try_out(&self) -> io::Result<()> {
        let trial = tempfile::tempdir_in(&self.0.folder)?;
        let workspace = trial.path();
        let launch = Launch::new("/bin/sh", Environment::new(), workspace).args(["-c", ":"]);
        let confinement = Confinement::new(workspace, Arc::new(|_| Box::pin(async { false })));
        let (launch, _guard) = self.confine(launch, confinement).await?;
        let mut said = String::new();
        let listen = |text: String| {
            said += &text;
            async {}
        };
        let command = Command::start(&launch).await;
        fs::remove_dir(self.cache_of(workspace)?)?;
        let ending = command?.finish(Duration::from_secs(30), &CancellationToken::new(), listen).await?;
        match ending {
            Ending::Exited(0) => Ok(()),
            _ => Err(io::Error::other(said.trim())),
        }
    }

    /// Turns a launch into one that runs the same program inside. It can be started once, and that start
    /// fails unless the program itself gets to run.
    pub async fn confine(&self, launch: Launch, confinement: Confinement) -> io::Result<(Launch, Guard)> {
        let sandbox = self.clone();
        tokio::task::spawn_blocking(move || sandbox.wrap(launch, confinement)).await?
    }

    /// Walks the workspace, which can take seconds.
    fn wrap(&self, launch: Launch, confinement: Confinement) -> io::Result<(Launch, Guard)> {
        let Confinement { workspace, read_only, readable, protected, writable, hosts, ask } = confinement;
        let gate = Arc::new(Gate::new(&hosts, ask));
        let worktree = Worktree::of(&workspace);

        let mut protection = Protection::of(&workspace, worktree.as_ref())?;
        let read_only = read_only || protection.covers_the_workspace();
        let secrets = self.secrets();

        let mut view = View::of_system(secrets.clone());
        toolchains::show(&mut view, &launch);
        view.share(&workspace, !read_only)?;
        if let Some(worktree) = &worktree {
            view.share(&worktree.common, !read_only)?;
            view.share(&worktree.own, !read_only)?;
        }
        for path in &writable {
            if path.extension().is_none() && !path.exists() {
                fs::create_dir_all(path)?;
            }
            // What must be protected in it was found by listing it.
            projects::check_listable(path)?;
            view.show_writable(path);
            protection.exempt(path);
        }
        readable.iter().for_each(|path| view.show(path));
        readable.iter().chain(&protected).for_each(|path| protection.add_setting(path));
        // Last, so that it holds whatever has brought a secret into view.
        for secret in &secrets {
            if view.shows(secret) && !is_granted(secret, &readable, &writable) {
                protection.hide(&mut view, secret);
            }
        }

        let project = worktree.as_ref().and_then(|worktree| worktree.common.parent()).unwrap_or(&workspace);
        view.place(&self.cache_of(project)?, inside::CACHE, true);
        view.place(&self.0.program.path()?, inside::BINARY, false);
        view.place(&self.0.folder.join("shared"), inside::SHARED, false);
        let door = guard::Door::open(&self.0.folder)?;
        view.place(door.path(), inside::SOCKET, false);

        let forwarded = gate.loopback_destinations().into_iter().map(|destination| destination.port);
        let ports: Vec<_> =
            [inside::PROXY_PORT].into_iter().chain(forwarded).map(|port| port.to_string()).collect();
        let wrapped = Launch::new(&self.0.bubblewrap, environment_inside(launch.env), "/")
            .args(["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"])
            .args(["--cap-drop", "ALL", "--as-pid-1"])
            .args(view.arguments())
            .args([OsStr::new("--chdir"), launch.cwd.as_ref()])
            .args(["--", inside::BINARY, init::FLAG, &ports.join(",")])
            .args([launch.program])
            .args(launch.args);
        let wrapper = Wrapper::default();
        let guard = Guard::start(door, view, protection, gate, wrapper.clone());
        Ok((Launch { wrapper: Some(wrapper), ..wrapped }, guard))
    }

    /// Removes the stand-ins that a killed daemon left in a workspace.
    pub fn tidy(&self, workspace: &Path) {
        if let Ok(protection) = Protection::of(workspace, Worktree::of(workspace).as_ref()) {
            protection.adopt_leftovers();
        }
    }

    fn secrets(&self) -> Vec<PathBuf> {
        let roots = ROOTS_SECRETS.split_whitespace().filter(|_| rustix::process::geteuid().is_root());
        credential_stores()
            .iter()
            .cloned()
            .chain(roots.map(PathBuf::from))
            .chain([self.0.state.clone()])
            .collect()
    }

    /// Each project has its own, so that one cannot plant a package or a setting for another.
    fn cache_of(&self, project: &Path) -> io::Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        project.hash(&mut hasher);
        let cache = self.0.folder.join(format!("caches/{:016x}", hasher.finish()));
        fs::create_dir_all(&cache)?;
        Ok(cache)
    }
}

/// Whether it is named itself, or is a file right in a writable folder, as an agent's login is.
fn is_granted(secret: &Path, readable: &[PathBuf], writable: &[PathBuf]) -> bool {
    let names = |paths: &[PathBuf], wanted: &Path| {
        let leads_there = |named: &PathBuf| {
            credential_stores().contains(named) && named.canonicalize().is_ok_and(|real| real == wanted)
        };
        paths.iter().map(|path| with_real_folder(path)).any(|named| named == wanted || leads_there(&named))
    };
    let real_folder = secret.parent().and_then(|folder| folder.canonicalize().ok());
    let holds_login = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| Some(real) == real_folder);
    names(readable, secret) || names(writable, secret) || !secret.is_dir() && writable.iter().any(holds_login)
}

fn environment_inside(mut env: Environment) -> Environment {
    env.retain(|name, _| !environment::listed(OUT_OF_REACH, &name.to_string_lossy()));
    let mut set = |name: &str, value: &str| env.insert(name.into(), value.into());
    for (name, folder) in CACHES {
        set(name, &format!("{}/{folder}", inside::CACHE));
    }
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        set(name, &format!("http://127.0.0.1:{}", inside::PROXY_PORT));
    }
    // The sandbox has a loopback of its own, for the servers that tests start.
    set("NO_PROXY", "localhost,127.0.0.1,::1");
    set("no_proxy", "localhost,127.0.0.1,::1");
    set("NODE_USE_ENV_PROXY", "1");
    // Package managers would give up long before a person has approved their host.
    for name in ["CARGO_HTTP_TIMEOUT", "PIP_DEFAULT_TIMEOUT", "UV_HTTP_TIMEOUT"] {
        set(name, "900");
    }
    set("npm_config_fetch_timeout", "900000");
    // This would ask for a host that the command has no need of.
    set("npm_config_update_notifier", "false");
    set("PIP_DISABLE_PIP_VERSION_CHECK", "1");
    set("GIT_CONFIG_GLOBAL", &format!("{}/gitconfig", inside::SHARED));
    set("TMPDIR", "/tmp");
    env
}
