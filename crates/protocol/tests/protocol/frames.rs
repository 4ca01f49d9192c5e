//! Other versions read these bytes, so a changed snapshot needs a reason.

use std::fmt::Write;

use longarm_protocol::{
    frames::*,
    stream::{Packet, Source},
    tools::WorkspaceClose,
    *,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use uuid::Uuid;

const ID: Uuid = Uuid::from_u128(1);
const TASK: TaskId = TaskId(ID);

/// One line of JSON each, which must also be read back whole.
fn lines<T: Serialize + DeserializeOwned>(values: &[T]) -> String {
    let mut lines = String::new();
    for value in values {
        let line = serde_json::to_string(value).unwrap();
        assert_eq!(serde_json::to_string(&serde_json::from_str::<T>(&line).unwrap()).unwrap(), line);
        writeln!(lines, "{line}").unwrap();
    }
    lines
}

fn raw(json: &str) -> Box<RawValue> {
    RawValue::from_string(json.into()).unwrap()
}

#[test]
fn from_device() {
    let inventory = Inventory {
        os: "linux".into(),
        version: "1.2.3".into(),
        folders: vec![AllowedFolder { path: "/shop".into(), access: Access::Ask }],
        agents: vec!["codex".into()],
        agent_choices: Default::default(),
        model_servers: vec!["http://localhost:1234".into()],
        mcp_servers: vec!["notes".into()],
        sandbox: "bubblewrap".into(),
        problem: None,
        features: Some(Features {
            link: vec![LinkFeature::Streams],
            tools: [("file_read".into(), ["path".into()].into())].into(),
        }),
    };
    let journal = JournalState { id: JournalId(ID), mark: 7, acknowledged_mark: 6, open: vec![(TASK, 2)] };
    let artifacts = vec![Artifact { id: ArtifactId(ID), mime_type: "image/png".into(), size: 8 }];
    let error = Code::NotAllowed.because("No.");
    let question = Question::RunUnsandboxed { line: "make".into(), folder: "/shop".into() };
    let report = Report {
        position: 3,
        output: "text\n".into(),
        notes: vec![Note { diff: Some("+a".into()), ..Note::new("Edit: a") }],
        details: Some(raw(r#"{"phase":"busy"}"#)),
        approval: Some(Approval {
            options: None,
            id: ApprovalId(ID),
            summary: question.summary(),
            detail: question.detail(),
            always: question.permission().map(|permission| permission.to_string()),
            workspace: Some("/shop".into()),
        }),
        error: Some(error.clone()),
        facts: vec![
            Fact::WorkspaceOpened { path: "/shop/a".into(), root: "/shop".into(), branch: None },
            Fact::WorkspaceClosed { id: WorkspaceId(ID) },
            Fact::PeerOpened { id: PeerId(ID), agent: "codex".into(), workspace_id: Some(WorkspaceId(ID)) },
            Fact::PeerClosed { id: PeerId(ID) },
        ],
        artifacts: artifacts.clone(),
        ..Report::new(TASK, 2, 7, Status::Failed)
    };
    insta::assert_snapshot!(lines(&[
        FromDevice::Hello(Hello { version: VERSION, inventory, journal, unprompted: Vec::new() }),
        FromDevice::Inventory(Inventory::default()),
        FromDevice::Report(Report::new(TASK, 1, 7, Status::Running)),
        FromDevice::Report(report),
        FromDevice::Reply {
            number: 1,
            result: Ok(Reply { fields: Default::default(), facts: Vec::new(), artifacts })
        },
        FromDevice::Reply { number: 2, result: Err(error) },
        FromDevice::Ping { number: 3, task_id: Some(TASK) },
        FromDevice::Postpone { task_id: TASK, expires_at: 9_000 },
    ]));
}

#[test]
fn from_gateway() {
    let plain = Operation::new(&WorkspaceClose { workspace_id: WorkspaceId(ID), discard: false });
    let operation = Operation { workspace: Some("/shop".into()), peer_id: Some(PeerId(ID)), ..plain.clone() };
    insta::assert_snapshot!(lines(&[
        FromGateway::Welcome {
            now: 1_000,
            limits: DeviceLimits::DEFAULT,
            features: vec![LinkFeature::Streams]
        },
        FromGateway::Task(Order {
            id: TASK,
            device_id: DeviceId(ID),
            operation,
            sent_at: 1_000,
            expires_at: 2_000,
            backlog: true
        }),
        FromGateway::Cancel(TASK),
        FromGateway::Decided { task_id: TASK, approval_id: ApprovalId(ID), decision: Decision::AllowAlways },
        FromGateway::Ack(vec![(TASK, 2)]),
        FromGateway::Query { number: 1, operation: plain },
        FromGateway::Pong { number: 3, now: 1_000 },
        FromGateway::Goodbye(Goodbye::Removed),
        FromGateway::Goodbye(Goodbye::Replaced),
        FromGateway::Goodbye(Goodbye::Incompatible),
        FromGateway::Goodbye(Goodbye::Restarting),
    ]));
}

#[test]
fn stream_packets() {
    let packets = [
        Packet::Data { offset: 1, bytes: "data".into() },
        Packet::Credit { up_to: 2 },
        Packet::End { length: 3 },
        Packet::Reset(Code::NotFound.because("Gone.")),
    ];
    let packets = packets.map(|packet| packet.encode().escape_ascii().to_string()).join("\n");
    insta::assert_snapshot!(lines(&[Source::Artifact(ArtifactId(ID))]) + &packets);
}

#[test]
fn permissions() {
    let permissions = [
        Permission::Command { line: "make".into(), options: None },
        Permission::Command { line: "make".into(), options: Some(r#"{"cwd":"docs"}"#.into()) },
        Permission::Host { host: "example.com".into() },
        Permission::Typing { text: "y\n".into(), line: "sh".into() },
        Permission::Push { branch: "main".into(), address: "git@example.com:shop".into() },
        Permission::McpTool { server: "notes".into(), tool: "search".into() },
    ];
    insta::assert_snapshot!(
        lines(&permissions) + &permissions.map(|permission| permission.to_string()).join("\n")
    );
}
