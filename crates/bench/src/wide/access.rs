//! Sign-in, OAuth and the command line.

use longarm_testkit::harness::{ACCOUNT, App, Browser, Home, text};
use serde_json::json;

use super::table::{RUNS, Table};
use crate::calls;

pub async fn time(table: &mut Table) {
    let stack = calls::instant_stack(&[]).await;
    let (url, gateway, device) = (&stack.gateway.url, &stack.gateway.home, &stack.device.home);
    for _ in 0..RUNS {
        let person = table.time("sign-in", Browser::signed_in(url, ACCOUNT)).await;
        let app = table.time("OAuth registration", App::register(url, json!({}))).await;
        let tokens = table.time("OAuth consent and exchange", app.connect(&person)).await;
        let (_, tokens) = table.time("OAuth refresh", app.refresh(&tokens["refresh_token"])).await;

        let mut caller = Home::default();
        caller.env = vec![
            ("LONGARM_URL".into(), url.clone()),
            ("LONGARM_TOKEN".into(), text(&tokens["access_token"])),
        ];
        for (name, home, command, expected) in [
            ("call", &caller, "call list_devices", stack.device.id.as_str()),
            ("token create", gateway, "token create --account owner", ""),
            ("account list", gateway, "account list", ACCOUNT),
            ("doctor (gateway)", gateway, "doctor --no-discovery", "Nothing failed"),
            ("doctor (device)", device, "doctor --no-discovery", "Nothing failed"),
            ("device status", device, "device status --no-discovery", "project"),
            ("device allow", device, "device allow project --access full", "project"),
        ] {
            let printed = table.time(name, home.run(&command.split(' ').collect::<Vec<_>>())).await;
            assert!(!printed.is_empty() && printed.contains(expected), "{command}: {printed}");
        }
    }

    table.is_large = true;
    for number in 0..200 {
        gateway.run(&["account", "add", &format!("user{number}")]).await;
    }
    for _ in 0..RUNS {
        let listed = table.time("account list", gateway.run(&["account", "list"])).await;
        assert!(listed.contains("user199"), "{listed}");
    }
}
