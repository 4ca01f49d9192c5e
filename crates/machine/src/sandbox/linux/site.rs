//! The warm sandbox for one set of terms: its plan, and the cells that wait for the next program.
//!
//! A cell is a process namespace and a mount namespace, with a keeper as its first process. It runs one program at a
//! time, and nothing of that is left when the next starts.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    fs, io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    Shared,
    area::Area,
    disk,
    launcher::{Mount, is_silent},
    mirror::identity,
    network::Network,
    plan::{Plan, Planner, TEMPORARY},
    projects,
    setup::home::{Home, Written},
};
use crate::{
    process::KeeperSlot,
    sandbox::{Role, Terms},
};

/// All but one of the idle cells go after this long.
const SPARE_CELL_LIFE: Duration = Duration::from_secs(10);

/// Every call here blocks.
pub(super) struct Site {
    pub terms: Terms,
    pub network: Arc<Network>,
    /// Our own git has none.
    pub area: Option<Arc<Area>>,
    /// Of its root, since a mount stays on a folder that has been moved away.
    identity: Option<String>,
    shared: Arc<Shared>,
    home: Home,
    temporary: PathBuf,
    plan: Mutex<Option<Arc<Plan>>>,
    idle: Mutex<Vec<(Cell, Instant)>>,
    pub last_used: Mutex<Instant>,
    meant_for_owner: Mutex<BTreeSet<Written>>,
}

pub(super) struct Cell {
    pub keeper: KeeperSlot,
    pub keeper_handle: OwnedFd,
    namespace: OwnedFd,
    /// The plan that it was made from, or last amended for.
    plan: Arc<Plan>,
    /// The program and the writable paths, unless the plan alone gave its mounts.
    extras: Option<(PathBuf, Vec<PathBuf>)>,
    /// It lacks part of its plan, and so runs no further program.
    is_outdated: bool,
}

fn names_in(folder: &Path) -> BTreeSet<OsString> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

impl Site {
    pub fn new(shared: &Arc<Shared>, terms: Terms, network: Arc<Network>, area: Option<Arc<Area>>) -> Self {
        let home = projects::home_of(&shared.folder, &terms);
        let name = disk::name_for(format!("{terms:?}{:?}", Instant::now()));
        Self {
            temporary: shared.folder.join("temporary").join(name),
            meant_for_owner: Mutex::new(home.meant_for_owner()),
            identity: identity(&terms.root),
            shared: shared.clone(),
            plan: Mutex::default(),
            idle: Mutex::default(),
            last_used: Mutex::new(Instant::now()),
            terms,
            network,
            area,
            home,
        }
    }

    pub fn is_usable(&self) -> bool {
        self.network.launcher.is_alive() && identity(&self.terms.root) == self.identity
    }

    /// As the owner's files stand now. It stays the same one for as long as its mounts do.
    pub fn plan(&self) -> io::Result<Arc<Plan>> {
        let mut known = self.plan.lock();
        let generation = self.area.as_ref().map_or(Some(0), |area| area.generation());
        if let Some(plan) =
            known.as_ref().filter(|it| Some(it.generation) == generation && it.view.inputs.are_unchanged())
        {
            return Ok(plan.clone());
        }
        let Self { shared, terms, home, temporary, .. } = self;
        let planner = Planner { shared, terms, home, temporary, launcher: self.network.launcher.id };
        Ok(known.insert(Arc::new(planner.plan(self.area.as_ref().map(|area| area.features()))?)).clone())
    }

    /// For when a start has failed: something has changed that the plan did not watch.
    pub fn forget_plan(&self) {
        self.plan.lock().take();
    }

    pub fn take_cell(&self, plan: &Arc<Plan>, program: &Path, writable: &[PathBuf]) -> io::Result<Cell> {
        let is_plain = writable.is_empty() && (program.is_relative() || plan.view.shows(program));
        let extras = (!is_plain).then(|| (program.to_owned(), writable.to_vec()));
        let fits = |cell: &Cell| {
            cell.extras == extras
                && (Arc::ptr_eq(&cell.plan, plan) || cell.plan.mounts == plan.mounts)
                && cell.keeper.lock().as_ref().is_some_and(|keeper| is_silent(&keeper.line))
        };
        let mut idle = self.idle.lock();
        if let Some(place) = idle.iter().rposition(|(cell, _)| fits(cell)) {
            return Ok(Cell { plan: plan.clone(), ..idle.remove(place).0 });
        }
        drop(idle);
        let mounts = if is_plain { plan.mounts.clone() } else { plan.mounts_with(program, writable)? };
        let (keeper, namespace) = self.network.launcher.cell(mounts)?;
        let id = rustix::process::Pid::from_raw(keeper.id).ok_or(io::ErrorKind::NotFound)?;
        let keeper_handle = rustix::process::pidfd_open(id, rustix::process::PidfdFlags::empty())?;
        let keeper = Arc::new(Mutex::new(Some(keeper)));
        Ok(Cell { keeper, keeper_handle, namespace, plan: plan.clone(), extras, is_outdated: false })
    }

    pub fn give_back(&self, cell: Cell) {
        *self.last_used.lock() = Instant::now();
        if !cell.is_outdated && cell.keeper.lock().is_some() {
            self.idle.lock().push((cell, Instant::now()));
        }
    }

    /// Hides from a running program what has come to need hiding, such as a repository that the owner has cloned.
    pub fn amend(&self, cell: &mut Cell, plan: &Arc<Plan>) -> io::Result<()> {
        if Arc::ptr_eq(&cell.plan, plan) {
            return Ok(());
        }
        let present: HashSet<_> = cell.plan.mounts.iter().collect();
        let is_new = |mount: &&Mount| mount.is_cover && !present.contains(mount);
        let new: Vec<_> = plan.mounts.iter().filter(is_new).cloned().collect();
        cell.is_outdated |= cell.plan.mounts != plan.mounts;
        if !new.is_empty() {
            self.network.launcher.add(cell.namespace.as_fd(), new)?;
        }
        cell.plan = plan.clone();
        Ok(())
    }

    /// A folder on each disk that it can fill.
    pub fn written_folders(&self) -> [&Path; 2] {
        [&self.terms.root, &self.shared.folder]
    }

    /// Except those on which something is mounted, which every cell would lose.
    pub fn delete_temporary_files(&self, plan: &Plan) {
        for (name, at) in TEMPORARY {
            let names = names_in(&self.temporary.join(name)).into_iter();
            for entry in names.filter(|entry| !plan.view.leads_through(&Path::new(at).join(entry))) {
                let path = self.temporary.join(name).join(entry);
                fs::remove_file(&path).unwrap_or_else(|_| disk::discard(&path));
            }
        }
    }

    pub fn drop_spare_cells(&self) {
        let mut idle = self.idle.lock();
        let spare = idle.iter().rev().skip(1).filter(|(_, since)| since.elapsed() > SPARE_CELL_LIFE).count();
        let spare: Vec<_> = idle.drain(..spare).collect();
        // Ending a namespace takes a moment.
        drop(idle);
        drop(spare);
    }

    /// What a command has put into the home folder, in the belief that it is the owner's.
    pub fn new_in_home(&self, plan: &Plan) -> Option<PathBuf> {
        let home = crate::protected::home().filter(|_| self.terms.role == Role::Command)?;
        let (now, mut known) = (self.home.meant_for_owner(), self.meant_for_owner.lock());
        let mut new = now.difference(&known).map(|written| written.name.clone());
        let new = new.find(|name| !plan.view.leads_through(&home.join(name)));
        *known = now;
        new
    }
}

impl Cell {
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        disk::discard(&self.temporary);
    }
}
