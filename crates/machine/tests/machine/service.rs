use longarm_machine::service::{Manager, Service};

fn awkward() -> Service {
    Service {
        program: "/opt/R&D 100%/$longarm".into(),
        arguments: vec!["device".into(), "run".into()],
        environment: [("PATH".into(), "/a b/%h/\"é\"/<c>\\\nExecStartPre=/bin/false".into())].into(),
        state: "/state".into(),
    }
}

fn text(manager: Manager, index: usize) -> String {
    String::from_utf8(manager.definitions(&awkward()).unwrap().remove(index).content).unwrap()
}

#[test]
fn paths_stay_text_in_a_systemd_unit() {
    let unit = text(Manager::Systemd, 0);
    assert!(unit.contains("\nExecStart=:\"/opt/R&D 100%%/$longarm\" \"device\" \"run\"\n"), "{unit}");
    assert!(unit.contains(r#"Environment="PATH=/a b/%%h/\"é\"/<c>\\\nExecStartPre=/bin/false""#), "{unit}");
}

#[test]
fn paths_stay_text_in_a_launchd_agent() {
    let plist = text(Manager::Launchd, 0);
    assert!(
        plist.contains("<string>/opt/R&amp;D 100%/$longarm</string>") && plist.contains("/&lt;c&gt;"),
        "{plist}"
    );
}

#[test]
fn paths_stay_text_in_a_windows_launcher() {
    let script = text(Manager::TaskScheduler, 1);
    assert!(script.contains("\r\nset \"PATH=/a b/%%h/é/<c>\\ExecStartPre=/bin/false\"\r\n"), "{script}");
    assert!(script.contains("\r\n\"/opt/R&D 100%%/$longarm\" \"device\" \"run\" >>"), "{script}");
}
