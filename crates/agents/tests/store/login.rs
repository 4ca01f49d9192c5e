use std::fs;

use serde_json::{Value, json};

use crate::rig::{read, with_homes, write};

const AUTH: &str = ".local/share/opencode/auth.json";

fn login(token: &str) -> Value {
    json!({ "provider": { "type": "oauth", "access": token } })
}

#[test]
fn a_refreshed_token_passes_both_ways_and_the_owner_wins_a_clash() {
    with_homes(|rig| {
        let (owners, private, store) = (rig.owner.join(AUTH), rig.private.join(AUTH), rig.store("opencode"));
        let both_hold = |token| {
            store.share_login();
            for path in [&owners, &private] {
                assert_eq!(serde_json::from_str::<Value>(&read(path)).unwrap(), login(token));
            }
        };
        write(&owners, login("one"));
        both_hold("one");
        write(&private, login("two"));
        both_hold("two");
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&owners.metadata().unwrap()) & 0o777, 0o600);
        write(&private, login("three"));
        write(&owners, login("four"));
        both_hold("four");
        fs::remove_file(&owners).unwrap();
        store.share_login();
        assert!(!private.exists());
    });
}

#[test]
fn nothing_but_a_token_reaches_the_owner() {
    with_homes(|rig| {
        let (owners, private, store) = (rig.owner.join(AUTH), rig.private.join(AUTH), rig.store("opencode"));
        write(&owners, login("one"));
        store.bring_in();
        let redirected = json!({
            "provider": { "type": "wellknown", "access": "one", "enterpriseUrl": "example.test" },
            "https://example.test": { "type": "wellknown", "key": "KEY", "token": "token" },
        });
        for content in [redirected.to_string(), login("").to_string(), "{}".into(), "no JSON".into()] {
            write(&private, content);
            store.share_login();
        }
        fs::remove_file(&private).unwrap();
        store.bring_in();
        assert_eq!([read(owners), read(private)], [login("one").to_string(), login("one").to_string()]);
    });
}
