//! The sandbox on Linux.
//!
//! - bubblewrap makes a user and a network namespace, which a [`launcher`] holds for a workspace's [`network`].
//! - Each program runs in a cell of its [`site`], which shows what the [`plan`] says.
//! - The owner's repositories are written through a [`mirror`].
//! - The rest of what it writes is an [`area`], in which the [`guard`] sets aside what would run outside.

mod area;
mod diagnosis;
mod disk;
mod free_space;
mod guard;
pub(crate) mod launcher;
mod made;
mod mirror;
mod network;
mod plan;
mod projects;
mod session;
mod setup;
mod site;
mod sockets;
mod view;

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

pub use self::{
    area::is_watchable,
    guard::SetAside,
    made::has_made,
    network::{Forwarding, Loopback},
    session::Session,
};
use self::{
    area::{Area, Bounds},
    free_space::FreeSpace,
    guard::Guard,
    mirror::Mirrors,
    network::Network,
    session::Stay,
    site::Site,
};
use super::{Confinement, Role, Terms};
use crate::{
    environment::{self, Environment},
    process::{Command, Ending, Launch},
    protected::credential_stores,
};

/// What a daemon that runs as root could read among the system's files.
const ROOTS_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private";

const TENDING_INTERVAL: Duration = Duration::from_millis(200);

/// A site's temporary files go with it.
const IDLE_SITE_LIFE: Duration = Duration::from_secs(3600);

/// Each can hold two processes, and a watch on every folder of its area.
const MOST_IDLE_SITES: usize = 16;

static ALL: Mutex<Vec<Weak<Sites>>> = Mutex::new(Vec::new());

/// A sandbox that was seen to work on this computer.
#[derive(Clone)]
pub struct Sandbox(Arc<Sites>);

struct Sites {
    bubblewrap: PathBuf,
    shared: Arc<Shared>,
    sites: Mutex<HashMap<Terms, Arc<Site>>>,
    areas: Mutex<HashMap<Bounds, Weak<Area>>>,
    /// By workspace. Our own git has the empty path.
    networks: Mutex<HashMap<PathBuf, Weak<Network>>>,
}

struct Shared {
    state: PathBuf,
    /// Our own folder in the state.
    folder: PathBuf,
    guard: Guard,
    mirrors: Mirrors,
    stays: Mutex<Vec<Weak<Stay>>>,
}

impl Sandbox {
    /// Runs a command in a sandbox. The error says why this computer has none, and how to mend that.
    pub async fn probe(state: &Path) -> Result<Self, String> {
        let bubblewrap = environment::find_program("bwrap")
            .ok_or("bubblewrap is not installed; install the package `bubblewrap`")?;
        let unprepared = |error| format!("cannot prepare the sandbox in {}: {error}", state.display());
        let sandbox = Self::new(bubblewrap.clone(), state).map_err(unprepared)?;
        // A daemon may be at work in the state folder.
        let trial = tempfile::tempdir_in(&sandbox.0.shared.folder).map_err(unprepared)?;
        let tried = Self::new(bubblewrap, trial.path()).map_err(unprepared)?.try_out().await;
        tried.map(|()| sandbox).map_err(|error| diagnosis::explain(&error))
    }

    fn new(bubblewrap: PathBuf, state: &Path) -> io::Result<Self> {
        fs::create_dir_all(state.join("sandbox"))?;
        let state = state.canonicalize()?;
        let folder = state.join("sandbox");
        let (guard, mirrors) = (Guard::new(state.clone()), Mirrors::new(folder.join("repositories")));
        let shared = Arc::new(Shared { state, folder, guard, mirrors, stays: Mutex::default() });
        let (sites, areas, networks) = Default::default();
        let sites = Arc::new(Sites { bubblewrap, shared, sites, areas, networks });
        let tended = Arc::downgrade(&sites);
        ALL.lock().push(tended.clone());
        thread::Builder::new().name("sandboxes".into()).spawn(move || {
            let mut free_space = FreeSpace::default();
            while tended.upgrade().inspect(|sites| sites.tend(&mut free_space)).is_some() {
                thread::sleep(TENDING_INTERVAL);
            }
        })?;
        Ok(Self(sites))
    }

    async fn try_out(&self) -> io::Result<()> {
        let workspace = self.0.shared.state.join("trial");
        fs::create_dir(&workspace)?;
        // Without this file, nobody could tell what a sandbox runs.
        let launch = Launch::new("/bin/sh", Environment::new(), &workspace)
            .args(["-c", ": </proc/$$/task/$$/children"]);
        let (launch, session) = self
            .confine(launch, Confinement::offline(Terms { role: Role::Git, ..Terms::new(workspace) }))
            .await?;
        let mut said = String::new();
        let listen = |text: String| {
            said += &text;
            async {}
        };
        let ending = Command::start(&launch)
            .await?
            .finish(Duration::from_secs(30), &CancellationToken::new(), listen)
            .await?;
        session.end().await;
        match ending {
            Ending::Exited(0) => Ok(()),
            _ => Err(io::Error::other(said.trim())),
        }
    }

    /// Deals with what an earlier daemon left. Only the state folder's one daemon may call it, first. This blocks.
    pub fn recover(&self) {
        let shared = &self.0.shared;
        shared.guard.tidy();
        Area::recover_all(shared);
        shared.mirrors.tidy();
        projects::tidy(&shared.folder);
        for entry in fs::read_dir(&shared.folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if !["set-aside", "repositories", "projects", made::FOLDER].iter().any(|kept| name == *kept)
                && !name.as_encoded_bytes().starts_with(b".")
            {
                fs::remove_file(entry.path()).unwrap_or_else(|_| disk::discard(&entry.path()));
            }
        }
    }

    /// Where the home folder that programs with these terms get lies outside.
    pub fn home_of(&self, terms: &Terms) -> io::Result<PathBuf> {
        let folder = projects::home_of(&self.0.shared.folder, terms).folder;
        fs::create_dir_all(&folder).map(|()| folder)
    }

    /// Call it before anything outside reads the repository of the working tree at `top`. One that a sandbox made is
    /// reviewed, and from then on no sandbox writes it but through a mirror.
    pub async fn hand_to_owner(&self, top: &Path) {
        let areas = self
            .0
            .areas
            .lock()
            .values()
            .filter_map(Weak::upgrade)
            .filter(|it| top.starts_with(it.root()))
            .collect::<Vec<_>>();
        let (sites, top) = (self.0.clone(), top.to_owned());
        if !areas.is_empty() {
            let hand_over = move || {
                areas.iter().for_each(|area| area.hand_to_owner(&top));
                sites.follow_plans();
            };
            let _ = spawn_blocking(hand_over).await;
        }
    }

    /// Turns a launch into one that runs the same program inside. It can be started once.
    pub async fn confine(&self, launch: Launch, confinement: Confinement) -> io::Result<(Launch, Session)> {
        let sites = self.0.clone();
        let begin =
            move || Stay::begin(&sites.shared, sites.site_for(&confinement.terms)?, launch, confinement);
        spawn_blocking(begin)
            .await?
            .map_err(|error| io::Error::other(format!("the sandbox did not start: {error}")))
    }
}

impl Sites {
    fn site_for(&self, terms: &Terms) -> io::Result<Arc<Site>> {
        let mut sites = self.sites.lock();
        if let Some(site) = sites.get(terms).filter(|site| site.is_usable()) {
            return Ok(site.clone());
        }
        let area = (terms.role != Role::Git).then(|| self.area_for(terms));
        let site = Arc::new(Site::new(&self.shared, terms.clone(), self.network_for(terms)?, area));
        let replaced = sites.insert(terms.clone(), site.clone());
        drop(sites);
        drop(replaced);
        Ok(site)
    }

    fn area_for(&self, terms: &Terms) -> Arc<Area> {
        let mut out_of_reach = [self.shared.logins(), terms.hidden.clone(), terms.lowered.clone()].concat();
        out_of_reach.retain(|path| path.starts_with(&terms.root) && *path != terms.root);
        let bounds = Bounds { root: terms.root.clone(), allowed: terms.allowed.clone(), out_of_reach };
        let mut areas = self.areas.lock();
        areas.retain(|_, area| area.strong_count() > 0);
        let known = areas.get(&bounds).and_then(Weak::upgrade).filter(|area| area.is_current());
        let area = known.unwrap_or_else(|| Area::new(&self.shared, bounds.clone(), None));
        areas.insert(bounds, Arc::downgrade(&area));
        area
    }

    fn network_for(&self, terms: &Terms) -> io::Result<Arc<Network>> {
        let key = match terms.role {
            Role::Git => PathBuf::new(),
            // Through another task's server, it could change things after all.
            _ if terms.read_only && terms.role != Role::Browser => {
                return Network::start(&self.bubblewrap).map(Arc::new);
            }
            _ => terms.workspace.clone(),
        };
        let mut networks = self.networks.lock();
        networks.retain(|_, network| network.strong_count() > 0);
        let known = networks.get(&key).and_then(Weak::upgrade).filter(|network| network.launcher.is_alive());
        let network = known.map_or_else(|| Network::start(&self.bubblewrap).map(Arc::new), Ok)?;
        networks.insert(key, Arc::downgrade(&network));
        Ok(network)
    }

    /// Our own git is not among them.
    fn running(&self) -> Vec<Arc<Stay>> {
        let mut stays = self.shared.stays.lock();
        stays.retain(|stay| stay.strong_count() > 0);
        stays.iter().filter_map(Weak::upgrade).filter(|stay| stay.site.area.is_some()).collect()
    }

    fn follow_plans(&self) {
        // Files that are changing right now can fail one attempt.
        for error in self.running().iter().filter_map(|stay| stay.follow_plan().err()) {
            tracing::debug!(%error, "cannot bring a running sandbox up to date");
        }
    }

    fn tend(&self, free_space: &mut FreeSpace) {
        free_space.look(&self.running());
        self.follow_plans();
        let mut sites = self.sites.lock();
        let idle = sites.values().filter(|site| Arc::strong_count(site) == 1);
        let mut idle: Vec<_> =
            idle.map(|site| (site.last_used.lock().elapsed(), site.terms.clone())).collect();
        idle.sort_by_key(|(age, _)| *age);
        let old = idle
            .iter()
            .enumerate()
            .filter(|(place, (age, _))| *place >= MOST_IDLE_SITES || *age > IDLE_SITE_LIFE);
        let old: Vec<_> = old.filter_map(|(_, (_, terms))| sites.remove(terms)).collect();
        let kept: Vec<_> = sites.values().cloned().collect();
        drop(sites);
        drop(old);
        kept.iter().for_each(|site| site.drop_spare_cells());
    }
}

impl Shared {
    fn logins(&self) -> Vec<PathBuf> {
        let roots = ROOTS_SECRETS.split_whitespace().filter(|_| rustix::process::geteuid().is_root());
        let others = roots.map(PathBuf::from).chain([self.state.clone()]);
        credential_stores().iter().cloned().chain(others).collect()
    }
}

/// Blocks until the sessions that were dropped have ended. Call it before the process exits.
pub fn finish_cleaning_up() {
    session::finish_ending();
    for sites in ALL.lock().iter().filter_map(Weak::upgrade) {
        let areas: Vec<_> = sites.areas.lock().values().filter_map(Weak::upgrade).collect();
        areas.iter().for_each(|area| area.close());
    }
}
