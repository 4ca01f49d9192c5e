//! What devices have sent and gateways have stored must be read whole.

use longarm_protocol::tools::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

const ID: &str = "00000000-0000-0000-0000-000000000001";

#[track_caller]
fn read<T: Serialize + DeserializeOwned>(stored: Value) -> T {
    let output: T = serde_json::from_str(&stored.to_string()).unwrap();
    // As text, since a map would hide a name that is written twice.
    assert_eq!(serde_json::to_string(&output).unwrap().len(), stored.to_string().len());
    assert_eq!(json!(output), stored);
    output
}

#[track_caller]
fn highlights<T: Tool<Output: TaskOutput>>(stored: Value) -> Highlights {
    assert_eq!(read::<T::Output>(json!({})).highlights(), Highlights::default());
    read::<T::Output>(stored).highlights()
}

#[test]
fn a_command_gives_its_exit_code_and_the_hosts_that_it_lacked() {
    let found = highlights::<ShellRun>(
        json!({ "sandboxed": true, "hosts_not_approved": ["a.test"], "exit_code": 6 }),
    );
    assert_eq!((found.exit_code, found.shortfall), (Some(6), Some(Shortfall::HostsNotApproved)));
}

#[test]
fn a_turn_gives_its_context_and_why_it_fell_short() {
    let context = json!({ "used": 5, "size": 9 });
    let of_agent = highlights::<AgentSendPeer>(json!({
        "sandboxed": false, "activity": ["Run: ls"], "tool_calls": 1, "denied": ["Run: ls"],
        "context": context,
    }));
    let of_model =
        highlights::<AgentSend>(json!({ "model": "m", "context": context, "cut_off": "context_full" }));
    assert_eq!([of_agent.shortfall, of_model.shortfall], [Some(Shortfall::Denied), Some(Shortfall::CutOff)]);
    assert_eq!([of_agent.context, of_model.context], [Some(ContextUse { used: 5, size: 9 }); 2]);
    let stopped = highlights::<AgentSend>(json!({ "denied": ["Run: ls"], "stopped_early": "It broke off." }));
    assert_eq!(stopped.shortfall, Some(Shortfall::StoppedEarly));
}

#[test]
fn nothing_to_commit_is_a_shortfall_unless_the_call_pushed() {
    let shortfall = |stored| highlights::<GitPublish>(stored).shortfall;
    assert_eq!(shortfall(json!({ "branch": "main", "committed": false })), Some(Shortfall::NothingCommitted));
    assert_eq!(shortfall(json!({ "committed": false, "pushed": true, "remote": "origin" })), None);
}

#[test]
fn the_exit_code_of_a_check_is_not_that_of_its_loop() {
    let stored = json!({
        "workspace_id": ID, "path": "/w", "access": "ask", "branch": "b", "created": true, "reviewer_peer_id": ID,
        "rounds": 2, "sandboxed": true, "check": { "passed": true, "exit_code": 0, "tail": "" },
        "review": { "verdict": "approved", "findings": "Fine." }, "commit": "c", "committed": true,
        "files_committed": 1, "files_changed": 1, "insertions": 2, "deletions": 0, "verdict": "passed", "pushed": false,
    });
    assert_eq!(highlights::<AgentRunLoop>(stored), Highlights::default());
}

#[test]
fn outputs_with_several_forms_are_read_in_each() {
    highlights::<FileEdit>(json!({ "bytes": 1, "created": false, "line": 3 }));
    highlights::<Embed>(
        json!({ "model": "m", "dimensions": 2, "similarity": [[1.0]], "vectors": "Too long." }),
    );
    highlights::<SessionCompact>(
        json!({ "context": { "used": 1, "size": 9, "estimated": true }, "used_before": 8 }),
    );

    let file = read::<Page<FileContent>>;
    file(json!({ "content": "a", "start_line": 1, "end_line": 1, "size": 9, "cursor": "2:0", "more": true }));
    file(json!({ "entries": [{ "name": "a", "kind": "folder" }], "total_entries": 1, "more": false }));
    file(json!({ "mime_type": "image/png", "more": false }));
    read::<Page<Review>>(json!({
        "branch": null, "base": "HEAD", "files_changed": 0, "insertions": 0, "deletions": 0, "diff": "", "more": false,
    }));
    let session = json!({ "session_id": ID, "model": "m", "settings": { "temperature": 0.5 }, "turn_count": 0, "compactions": 0 });
    for history in [json!({ "turns": [] }), json!({ "transcript": "", "more": false })] {
        read::<ModelSession>(
            [&session, &history].into_iter().flat_map(|it| it.as_object().unwrap().clone()).collect(),
        );
    }
}
