//! One program's stay in a sandbox.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, kill_process, pidfd_send_signal},
};
use tokio::task::spawn_blocking;

use super::{
    SetAside, Shared,
    area::Worker,
    mirror::InUse,
    network::{Forwarding, Loopback, Member},
    plan::Plan,
    setup::variables,
    site::{Cell, Site},
};
use crate::{
    environment,
    process::{Family, Launch},
    proxy::Gate,
    sandbox::{Confinement, Findings, Terms},
};

/// Sessions that were dropped are ended on threads of their own, since a runtime that shuts down takes no more work.
static ENDING: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// A killed process can be slow to go.
const DYING: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

/// Dropping it ends the program, and what [`Self::end`] would have found waits for the next session there.
pub struct Session(Arc<Stay>);

pub(super) struct Stay {
    shared: Arc<Shared>,
    pub site: Arc<Site>,
    member: Arc<Member>,
    /// `None` for a program that cannot write the area.
    worker: Option<Arc<Worker>>,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
    plan: Mutex<Arc<Plan>>,
}

struct State {
    cell: Cell,
    mirrors: Vec<InUse>,
    own_ports: Vec<Forwarding>,
    has_filled_disk: bool,
}

impl Stay {
    pub fn begin(
        shared: &Arc<Shared>,
        site: Arc<Site>,
        launch: Launch,
        confinement: Confinement,
    ) -> io::Result<(Launch, Session)> {
        let Confinement { terms, writable, hosts, ask } = confinement;
        let member = Arc::new(Member { family: launch.family.clone(), gate: Gate::new(&hosts, ask) });
        let worker =
            site.area.as_ref().filter(|_| !terms.read_only).map(|_| Worker::new(launch.family.clone()));
        site.area.iter().try_for_each(|area| area.begin(worker.as_ref()))?;
        let prepare = || {
            let plan = site.plan()?;
            shared.mirrors.notice_changes();
            let mirrors = plan.mirrors.iter().map(|mirror| mirror.enter()).collect::<io::Result<_>>()?;
            let forwarded = member.gate.local_ports().map(|port| site.network.forward(port, false));
            let own_ports = forwarded.collect::<io::Result<_>>()?;
            Ok(State {
                cell: site.take_cell(&plan, &launch.program, &writable)?,
                mirrors,
                own_ports,
                has_filled_disk: false,
            })
        };
        let state = prepare().or_else(|_: io::Error| {
            site.forget_plan();
            prepare()
        });
        let state = state
            .inspect_err(|_| site.area.iter().zip(&worker).for_each(|(area, worker)| area.end(worker)))?;

        site.network.join(&member);
        let plan = state.cell.plan().clone();
        // Our own git finds a project's programs, such as a filter, only where the computer has none of that name.
        let env = match site.area {
            Some(_) => environment::with_search_paths(launch.env, |_| true),
            None => environment::with_exposed_last(launch.env),
        };
        let env = variables::inside(env, &terms.variables, plan.pnpm_store.as_deref());
        let launch = Launch { env, keeper: Some(state.cell.keeper.clone()), ..launch };
        let (state, plan) = (Mutex::new(Some(state)), Mutex::new(plan));
        let stay = Arc::new(Self { shared: shared.clone(), site, member, worker, state, plan });
        shared.stays.lock().push(Arc::downgrade(&stay));
        Ok((launch, Session(stay)))
    }

    /// Brings a running program's view up to date with what must be hidden.
    pub fn follow_plan(&self) -> io::Result<()> {
        let plan = self.site.plan()?;
        let mut state = self.state.lock();
        let Some(state) = state.as_mut().filter(|state| !Arc::ptr_eq(state.cell.plan(), &plan)) else {
            return Ok(());
        };
        let is_new = |mirror: &&Arc<_>| !state.mirrors.iter().any(|known| Arc::ptr_eq(&known.0, mirror));
        let new = plan
            .mirrors
            .iter()
            .filter(is_new)
            .map(|mirror| mirror.enter())
            .collect::<io::Result<Vec<_>>>()?;
        state.mirrors.extend(new);
        self.site.amend(&mut state.cell, &plan).inspect_err(|_| self.site.forget_plan())?;
        *self.plan.lock() = plan;
        Ok(())
    }

    pub fn family(&self) -> &Family {
        &self.member.family
    }

    /// Its keeper lives on, and reports the program's death as any other.
    pub fn stop_for_disk(&self) {
        self.state.lock().iter_mut().for_each(|state| state.has_filled_disk = true);
        let members = self.family().members().into_iter().filter_map(Pid::from_raw);
        members.for_each(|process| _ = kill_process(process, Signal::KILL));
    }

    fn resume(&self) -> io::Result<()> {
        self.site.area.iter().try_for_each(|area| area.begin(self.worker.as_ref()))?;
        self.follow_plan()?;
        self.shared.mirrors.notice_changes();
        self.member.gate.forget_answers();
        self.plan.lock().clone().mirrors.iter().try_for_each(|mirror| mirror.enter().map(drop))
    }

    fn settle(&self, state: &mut State) -> Findings {
        let mut findings = Findings::default();
        if std::mem::take(&mut state.has_filled_disk) {
            self.site.delete_temporary_files(state.cell.plan());
            findings.notices.push("It was killed because it was about to fill the disk. Delete what it wrote, or have the user free some space.".into());
        }
        findings.notices.extend(state.own_ports.iter().filter_map(Forwarding::notice));
        self.shared.mirrors.notice_changes();
        state.mirrors.iter().for_each(|mirror| mirror.0.settle(&mut findings));
        findings.kept_inside.sort();
        findings.kept_inside.dedup();
        findings.notices.dedup();
        findings
    }

    fn rest(&self) -> Findings {
        let findings = self.state.lock().as_mut().map(|state| self.settle(state));
        self.site.area.iter().zip(&self.worker).for_each(|(area, worker)| area.rest(worker));
        findings.unwrap_or_default()
    }

    fn end(&self) -> Findings {
        let Some(mut state) = self.state.lock().take() else { return Findings::default() };
        self.member.gate.closed.cancel();
        if state.cell.keeper.lock().is_none() {
            let _ = pidfd_send_signal(&state.cell.keeper_handle, Signal::KILL);
            let _ = poll(&mut [PollFd::new(&state.cell.keeper_handle, PollFlags::IN)], Some(&DYING));
        }
        self.site.area.iter().zip(&self.worker).for_each(|(area, worker)| area.end(worker));
        let mut findings = self.settle(&mut state);
        if let Some(name) = self.site.new_in_home(state.cell.plan()) {
            findings.notices.push(format!(
                "~/{} was written in the sandbox's own home folder, where the user does not see it. Write into the \
                 workspace, or pass unsandboxed: true.",
                name.display()
            ));
        }
        self.site.give_back(state.cell);
        findings
    }
}

impl Session {
    /// Before a program that has rested gets more to do. It is asked about its hosts afresh.
    pub async fn resume(&self) -> io::Result<()> {
        self.blocking(Stay::resume).await
    }

    /// For a program that has done its work for now, and lives on. All that it did has then reached the owner's files.
    pub async fn rest(&self) -> Findings {
        self.blocking(Stay::rest).await
    }

    /// The same for one that has ended, or is to be killed.
    pub async fn end(&self) -> Findings {
        self.blocking(Stay::end).await
    }

    /// Lets all tasks in its loopback reach that port of the computer's own.
    pub async fn forward(&self, port: u16) -> io::Result<Forwarding> {
        self.blocking(move |stay| stay.site.network.forward(port, true)).await
    }

    pub fn loopback(&self) -> Loopback {
        Loopback(self.0.site.network.clone())
    }

    /// What was set aside where it writes, and that nobody has been asked about. While more is coming, it gives none.
    pub fn take_set_aside(&self, quiet_for: Duration) -> Vec<SetAside> {
        let area = self.0.site.area.as_ref().filter(|_| self.0.worker.is_some());
        area.map(|area| self.0.shared.guard.take_waiting(area.root(), quiet_for)).unwrap_or_default()
    }

    pub async fn put_back(&self, approved: SetAside) -> io::Result<()> {
        self.blocking(|stay| stay.shared.guard.put_back(approved)).await
    }

    /// Whether an absolute path means inside what it means outside, or is the sandbox's own temporary file.
    pub fn shows(&self, path: &Path) -> bool {
        let (plan, is_in_home) =
            (self.0.plan.lock(), crate::protected::home().is_some_and(|home| path.starts_with(home)));
        let is_own =
            ["/tmp", "/var/tmp", "/dev", "/proc"].iter().any(|own| path.starts_with(own)) && !is_in_home;
        is_own || plan.view.shows(path) || plan.view.leads_to_shown(path)
    }

    pub fn terms(&self) -> &Terms {
        &self.0.site.terms
    }

    /// The repositories that it gets read-only, and why.
    pub fn unmirrored(&self) -> Vec<(PathBuf, String)> {
        self.0.plan.lock().unmirrored.clone()
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(&Stay) -> T + Send + 'static) -> T {
        let stay = self.0.clone();
        match spawn_blocking(move || work(&stay)).await.map_err(|error| error.try_into_panic()) {
            Ok(outcome) => outcome,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            Err(Err(_shutting_down)) => std::future::pending().await,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.0.member.gate.closed.is_cancelled() {
            return;
        }
        let stay = self.0.clone();
        let Ok(thread) = thread::Builder::new().spawn(move || drop(stay.end())) else {
            return drop(self.0.end());
        };
        let mut ending = ENDING.lock();
        ending.retain(|thread| !thread.is_finished());
        ending.push(thread);
    }
}

pub(super) fn finish_ending() {
    std::mem::take(&mut *ENDING.lock()).into_iter().for_each(|thread| drop(thread.join()));
}
