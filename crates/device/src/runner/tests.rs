//! The runner with real tools and a real journal, and the test in the gateway's place.

use std::{collections::VecDeque, fs, path::PathBuf};

use longarm_protocol::{
    Access, DeviceId, LinkFeature, WorkspaceId,
    frames::{FromDevice, Operation},
    tools::FileWrite,
    wire::{Inbox, Received},
};
use tempfile::TempDir;

use super::*;
use crate::{config::Config, device::Device, home::Home, journal::Journal, options::Options};

struct Gateway {
    runner: Arc<Runner>,
    session: Arc<Session>,
    workspace: PathBuf,
    inbox: Inbox,
    unread: VecDeque<FromDevice>,
    _folders: [TempDir; 2],
}

impl Gateway {
    async fn start() -> Self {
        let folders = [(); 2].map(|()| TempDir::new().unwrap());
        let (id, home) = (DeviceId::generate(), Home::open(folders[0].path()).unwrap());
        let (workspace, _) =
            Config::edit(&home, |it| it.allow(&home, folders[1].path(), Some(Access::Ask))).unwrap();
        let (journal, session) =
            (Journal::open(&home.device("journal.db"), id, &[]).unwrap(), Session::begin());
        session.welcomed(0, LinkFeature::OURS.into());
        journal.attach(session.outbox.clone(), true);
        let device = Device::new(id, home, Options { no_sandbox: true, no_discovery: true }, journal).await;
        let runner = Arc::new(Runner::new(Arc::new(Services::new(Arc::new(device)))));
        Self {
            runner,
            session,
            workspace,
            inbox: Inbox::default(),
            unread: VecDeque::new(),
            _folders: folders,
        }
    }

    /// Delivers a `file_write` of the backlog.
    fn deliver(&self, path: &str, content: &str, expires_in: Millis) -> TaskId {
        let write = FileWrite {
            workspace_id: WorkspaceId::generate(),
            path: path.into(),
            content: Some(content.into()),
            content_base64: None,
            file: None,
            if_version: None,
        };
        let operation =
            Operation { workspace: Some(self.workspace.display().to_string()), ..Operation::new(&write) };
        let (id, device_id, now) =
            (TaskId::generate(), self.runner.services.device.id, self.session.gateway_time());
        let order =
            Order { id, device_id, operation, sent_at: now, expires_at: now + expires_in, backlog: true };
        self.runner.accept(&self.session, order);
        id
    }

    /// Stands for a backlog task that runs until this is dropped.
    fn occupy_line(&self) -> Place {
        self.runner.lines.join(Line::Workspace(self.workspace.clone()), Precedence::Usual, true, None)
    }

    /// The next frame that is no ping. Those are answered.
    async fn next(&mut self) -> FromDevice {
        loop {
            match self.unread.pop_front() {
                Some(FromDevice::Ping { number, .. }) => {
                    self.session.pong(number, self.session.gateway_time())
                }
                Some(frame) => return frame,
                None => {
                    let message = self.session.outbox.next_message().await;
                    for received in self.inbox.receive(&message).unwrap() {
                        let Received::Frame(frame, _) = received else { panic!("{received:?}") };
                        self.unread.push_back(frame);
                    }
                }
            }
        }
    }

    async fn next_end(&mut self) -> (TaskId, Status) {
        loop {
            if let FromDevice::Report(report) = self.next().await
                && report.status.is_final()
            {
                return (report.task_id, report.status);
            }
        }
    }
}

const HOUR: Millis = 3_600_000;

#[tokio::test]
async fn a_backlog_keeps_its_order_around_tasks_that_end_early() {
    let mut gateway = Gateway::start().await;
    let running = gateway.occupy_line();
    let [first, cancelled, expired, last] =
        [("off", HOUR), ("cancelled", HOUR), ("expired", -HOUR), ("on", HOUR)]
            .map(|(content, expires_in)| gateway.deliver("switch", content, expires_in));
    assert_eq!(gateway.next_end().await, (expired, Status::Expired));
    gateway.runner.cancel(&gateway.session, cancelled);
    assert_eq!(gateway.next_end().await, (cancelled, Status::Cancelled));
    assert!(!gateway.workspace.join("switch").exists());

    drop(running);
    assert_eq!(gateway.next_end().await, (first, Status::Completed));
    assert_eq!(gateway.next_end().await, (last, Status::Completed));
    assert_eq!(fs::read_to_string(gateway.workspace.join("switch")).unwrap(), "on");
}

#[tokio::test]
async fn a_task_that_waits_for_a_person_holds_up_nothing() {
    let mut gateway = Gateway::start().await;
    gateway.deliver(".mcp.json", "{}", HOUR);
    let behind = gateway.deliver("plain", "", HOUR);
    assert_eq!(gateway.next_end().await, (behind, Status::Completed));
}

#[tokio::test]
async fn a_waiting_task_is_postponed() {
    let mut gateway = Gateway::start().await;
    let (running, first_deadline) = (gateway.occupy_line(), gateway.session.gateway_time() + 4_000);
    let task = gateway.deliver("file", "", 4_000);
    let FromDevice::Postpone { task_id, expires_at } = gateway.next().await else { panic!() };
    assert!(task_id == task && expires_at > first_deadline);
    drop(running);
    assert_eq!(gateway.next_end().await, (task, Status::Completed));
}
