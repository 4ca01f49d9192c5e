//! A folder that sandboxes write. It is watched while they do, and what would act outside is set aside at once.

mod activity;
mod hard_links;
mod repositories;
mod rules;
mod survey;
mod tree;

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::survey::Survey;
pub use self::tree::is_watchable;
pub(super) use self::{
    activity::{Activity, Worker},
    repositories::Standing,
};
use super::{Shared, disk, guard::Snapshot, mirror::identity};
use crate::{exposure, git::Layout};

const TICK: Duration = Duration::from_millis(200);

/// Watching goes on for this long after the last work, so that a run of short commands starts it only once.
const LINGER: Duration = Duration::from_secs(2);

/// After a crash, this long past the last sign of life counts as time in which work ran.
const LAST_MOMENTS: Duration = Duration::from_secs(1);

/// Each takes a mount.
const MOST_UNBROKEN_LINKS: usize = 200;

/// Exists while work may run, and is touched at each tick.
const HEARTBEAT: &str = "heartbeat";
const SNAPSHOT: &str = "snapshot";

/// Real paths.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Bounds {
    pub root: PathBuf,
    pub allowed: PathBuf,
    /// The folders in the root that are hidden or read-only.
    pub out_of_reach: Vec<PathBuf>,
}

impl Bounds {
    fn base(&self) -> &Path {
        if self.root.starts_with(&self.allowed) && !self.root.join(".git").is_file() {
            &self.allowed
        } else {
            &self.root
        }
    }

    pub fn is_allowed(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || path.starts_with(&self.allowed)
    }
}

/// Every call here blocks.
pub(super) struct Area {
    shared: Arc<Shared>,
    bounds: Bounds,
    identity: Option<String>,
    /// For what must outlive a crash.
    folder: PathBuf,
    activity: Arc<Activity>,
    state: Mutex<State>,
}

struct State {
    survey: Survey,
    /// While it is being watched: the heartbeat's file, and when work last ran.
    watched: Option<(File, Instant)>,
    saved_edition: Option<u64>,
}

/// What a sandbox's view must take account of.
#[derive(Default)]
pub(super) struct Features {
    pub generation: u64,
    pub repositories: Vec<(PathBuf, Standing)>,
    pub layouts: Vec<Layout>,
    pub sockets: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
}

impl Area {
    pub fn new(shared: &Arc<Shared>, bounds: Bounds, ran_until: Option<SystemTime>) -> Arc<Self> {
        exposure::add([bounds.root.clone()]);
        let activity = Activity::new(bounds.root.clone(), ran_until);
        shared.guard.follow(&activity);
        let name = bounds
            .out_of_reach
            .iter()
            .fold(OsString::from(&bounds.root), |name, path| [name, path.into()].join("\0".as_ref()));
        Arc::new(Self {
            shared: shared.clone(),
            identity: identity(&bounds.root),
            folder: shared.folder.join("areas").join(disk::name_for(name)),
            state: Mutex::new(State {
                survey: Survey::new(&bounds.root),
                watched: None,
                saved_edition: None,
            }),
            activity,
            bounds,
        })
    }

    /// Reviews what the sandboxes of a daemon that died have left, and takes their commits to the owner's side.
    pub fn recover_all(shared: &Arc<Shared>) {
        for entry in fs::read_dir(shared.folder.join("areas")).into_iter().flatten().flatten() {
            let saved = || {
                let last_alive = entry.path().join(HEARTBEAT).metadata().ok()?.modified().ok()?;
                let saved: (Bounds, Snapshot) =
                    postcard::from_bytes(&fs::read(entry.path().join(SNAPSHOT)).ok()?).ok()?;
                Some((last_alive, saved))
            };
            if let Some((last_alive, (bounds, snapshot))) = saved() {
                shared.guard.restore(snapshot);
                let area = Self::new(shared, bounds, Some(last_alive + LAST_MOMENTS));
                area.review(&mut area.state.lock(), false);
                for (_, standing) in area.features().repositories {
                    if let Standing::Mirrored(mirror) = standing {
                        mirror.settle(&mut Default::default());
                    }
                }
            }
            disk::discard(&entry.path());
        }
    }

    pub fn root(&self) -> &Path {
        &self.bounds.root
    }

    /// False once another folder has taken the root's place.
    pub fn is_current(&self) -> bool {
        identity(&self.bounds.root) == self.identity
    }

    /// Takes the files as they stand for the owner's, before work that can write starts or goes on.
    pub fn begin(self: &Arc<Self>, worker: Option<&Arc<Worker>>) -> io::Result<()> {
        let mut state = self.state.lock();
        self.review(&mut state, false);
        let Some(worker) = worker else { return Ok(()) };
        self.break_hard_links(&mut state.survey)?;
        if state.watched.is_none() {
            fs::create_dir_all(&self.folder)?;
            self.save(&mut state)?;
            state.watched = Some((File::create(self.folder.join(HEARTBEAT))?, Instant::now()));
            let area = self.clone();
            thread::Builder::new()
                .name("guard".into())
                .spawn(move || area.watch())
                .inspect_err(|_| state.watched = None)?;
        }
        self.save(&mut state)?;
        worker.set_resting(false);
        self.activity.add(worker);
        Ok(())
    }

    /// For work that has paused, although its processes live.
    pub fn rest(&self, worker: &Arc<Worker>) {
        let mut state = self.state.lock();
        worker.set_resting(true);
        self.review(&mut state, false);
    }

    pub fn end(&self, worker: &Arc<Worker>) {
        let mut state = self.state.lock();
        self.activity.remove(worker);
        state.watched.iter_mut().for_each(|(_, last_work)| *last_work = Instant::now());
        self.review(&mut state, false);
    }

    /// From now on a new repository of this working tree counts as the owner's.
    pub fn hand_to_owner(&self, top: &Path) {
        let mut state = self.state.lock();
        self.review(&mut state, false);
        if let Some(layout) = Layout::at(top, |path| self.bounds.is_allowed(path)) {
            state.survey.hand_over(&self.shared, |folder, _| layout.common.starts_with(folder));
        }
    }

    /// `None` while it is busy.
    pub fn generation(&self) -> Option<u64> {
        self.state.try_lock_for(TICK).map(|state| state.survey.found.generation)
    }

    pub fn features(&self) -> Features {
        let state = self.state.lock();
        let (found, repositories) = (&state.survey.found, &state.survey.found.repositories);
        let layouts =
            repositories.tops.iter().filter_map(|top| Layout::at(top, |path| self.bounds.is_allowed(path)));
        let is_owners = |layout: &Layout| {
            repositories.around(&layout.common).is_some_and(|(_, it)| !matches!(it, Standing::New))
        };
        Features {
            generation: found.generation,
            repositories: repositories
                .folders
                .iter()
                .map(|(folder, (_, it))| (folder.clone(), it.clone()))
                .collect(),
            layouts: layouts.filter(is_owners).collect(),
            sockets: found.sockets.iter().cloned().collect(),
            read_only: found.read_only.iter().cloned().collect(),
        }
    }

    /// Ends the watching of an area in which nothing runs, so that the next start finds no crash.
    pub fn close(&self) {
        let mut state = self.state.lock();
        if !self.activity.has_workers() {
            self.stop_watching(&mut state);
        }
    }

    fn stop_watching(&self, state: &mut State) {
        if state.watched.take().is_some() {
            let _ = fs::remove_file(self.folder.join(HEARTBEAT));
        }
    }

    fn review(&self, state: &mut State, is_tick: bool) {
        self.activity.during_review(is_tick, || {
            if state.survey.catch_up(&self.shared, &self.bounds, is_tick) {
                thread::sleep(Duration::from_millis(30));
                state.survey.catch_up(&self.shared, &self.bounds, false);
            }
        })
    }

    fn break_hard_links(&self, survey: &mut Survey) -> io::Result<()> {
        let mut unbroken = hard_links::break_outward(&mut survey.tree);
        if survey.found.read_only.len() + unbroken.len() > MOST_UNBROKEN_LINKS
            && let Some((path, error)) = unbroken.pop()
        {
            survey.tree.linked.extend(unbroken.into_iter().map(|(path, _)| path).chain([path.clone()]));
            let path = path.display();
            return Err(io::Error::other(format!(
                "{path} is a hard link to a file outside, and cannot be copied: {error}"
            )));
        }
        survey.found.generation += unbroken.len() as u64;
        survey.found.read_only.extend(unbroken.into_iter().map(|(path, _)| path));
        Ok(())
    }

    fn save(&self, state: &mut State) -> io::Result<()> {
        let edition = Some(self.shared.guard.edition());
        if state.saved_edition != edition {
            let saved = postcard::to_stdvec(&(&self.bounds, self.shared.guard.snapshot(&self.bounds.root)));
            disk::replace(&self.folder.join(SNAPSHOT), &saved.map_err(io::Error::other)?)?;
            state.saved_edition = edition;
        }
        Ok(())
    }

    fn watch(&self) {
        loop {
            thread::sleep(TICK);
            let mut state = self.state.lock();
            let Some((heartbeat, last_work)) = &state.watched else { return };
            let _ = heartbeat.set_modified(SystemTime::now());
            let is_over = last_work.elapsed() > LINGER && !self.activity.has_workers();
            self.review(&mut state, true);
            // The owner may install packages beside running work. The next start reports what cannot be copied.
            if self.activity.has_workers() {
                let _ = self.break_hard_links(&mut state.survey);
            }
            if let Err(error) = self.save(&mut state) {
                tracing::warn!(%error, "cannot save what the sandbox's guard knows");
            }
            if is_over {
                return self.stop_watching(&mut state);
            }
        }
    }
}
