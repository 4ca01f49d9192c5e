use longarm_protocol::{Code, Features, LinkFeature, frames::Operation};
use serde_json::{Value, json, value::to_raw_value};

fn operation(tool: &str, arguments: &Value) -> Operation {
    Operation {
        has_shell: false,
        is_unattended: false,
        tool: tool.into(),
        arguments: to_raw_value(arguments).unwrap(),
        workspace: None,
        peer_id: None,
    }
}

#[test]
fn a_tool_or_an_argument_that_a_daemon_lacks_is_refused_by_name() {
    let refusal = |tool, arguments| Features::unnamed().check(&operation(tool, &arguments)).unwrap_err();
    let (tool, argument) =
        (refusal("teleport", json!({})), refusal("file_read", json!({ "path": ".", "depth": 0 })));
    assert_eq!([tool.code, argument.code], [Code::Unavailable; 2]);
    assert!(tool.message.contains("too old for teleport"), "{tool}");
    assert!(argument.message.contains("too old for depth in file_read"), "{argument}");
}

#[test]
fn an_unknown_argument_that_was_not_used_is_no_obstacle() {
    let arguments = json!({ "path": ".", "depth": null, "hidden": false, "paths": [] });
    assert_eq!(Features::unnamed().check(&operation("file_read", &arguments)), Ok(()));
}

#[test]
fn this_build_can_do_all_that_the_first_release_could() {
    let ours = &Features::ours().tools;
    for (tool, arguments) in &Features::unnamed().tools {
        assert!(ours[tool].is_superset(arguments), "{tool}");
    }
    assert!(!ours.contains_key("task_status"));
}

#[test]
fn a_newer_link_feature_does_not_cost_the_known_ones() {
    let features: Features = serde_json::from_value(json!({ "link": ["teleport", "streams"] })).unwrap();
    assert_eq!(features.link, [LinkFeature::Unknown, LinkFeature::Streams]);
}
