//! The owner's tools work inside as they do at the desk.

use longarm_testkit::harness::text;

use super::network::server;
use crate::rig::desk::{Desk, assert_advises};
use crate::rig::isolated;

#[test]
fn cargo_npm_and_pytest_work_unasked() {
    isolated(async {
        let desk = Desk::with_repository().await;
        let files = [
            ("Cargo.toml", "[package]\nname = 'sum'\nedition = '2024'"),
            ("src/lib.rs", "#[test] fn serves() { std::net::TcpListener::bind(\"localhost:0\").unwrap(); }"),
            ("package.json", r#"{ "scripts": { "test": "node --test --test-reporter=tap" } }"#),
            ("sum.test.js", "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2))"),
            ("test_sum.py", "def test_writes(tmp_path):\n    assert (tmp_path / 'a').write_text('b') == 1"),
        ];
        files.iter().for_each(|(name, content)| desk.stack.device.write(name, content));
        for (command, passed) in
            [("cargo test", "1 passed"), ("npm test", "# pass 1"), ("pytest", "1 passed")]
        {
            let output = desk.output(command).await;
            assert!(output.contains(passed), "{output}");
        }
    });
}

#[test]
fn tools_that_walk_the_workspace_find_nothing_of_ours() {
    isolated(async {
        let desk = Desk::with_repository().await;
        let project = "[project]\nname = 'sum'\nversion = '1'\n[build-system]\nrequires = ['hatchling']\n\
            build-backend = 'hatchling.build'";
        desk.stack.device.write("pyproject.toml", project);
        desk.stack.device.write("sum.py", "");
        let walks = r#"set -e; find . -path ./.git -prune -o -print | sort; grep -Rl one file; grep -Rs x . >/dev/null
            out=$(mktemp -d); cp -rL . $out/a; python -c "import shutil; shutil.copytree('.', '$out/b')"
            python -m build -sno $out >/dev/null 2>&1; tar tf $out/*.gz"#;
        assert_eq!(desk.output(walks).await, desk.owner(walks));
    });
}

#[test]
fn pnpm_goes_on_inside_where_the_desk_left_off_and_the_reverse() {
    isolated(async {
        let desk = Desk::new().await;
        desk.owner(
            r#"for name in a b c; do mkdir -p package; echo "{ \"name\": \"$name\", \"version\": \"1.0.0\" }" >package/package.json
            echo "console.log('$name')" >package/index.js; tar czf $name.tgz package; done; echo {} >package.json"#,
        );
        let add = |name: &str| format!("pnpm add --offline ./{name}.tgz");
        desk.owner(&add("a"));
        desk.output(&add("b")).await;
        desk.owner(&add("c"));
        let load = "node -r a -r b -r c -e 0";
        assert_eq!([desk.owner(load), desk.output(load).await], ["a\nb\nc\n"; 2]);
        desk.output(&format!("rm -r node_modules && {}", add("a"))).await;
        desk.owner(&add("b"));
    });
}

#[test]
fn a_download_of_javas_is_put_to_a_person() {
    isolated(async {
        let desk = Desk::with_variables(&[
            ("HTTP_PROXY", &format!("http://{}", server().await)),
            ("NO_PROXY", "127.0.0.1"),
        ])
        .await;
        let program = r#"class Fetch { public static void main(String[] none) throws Exception {
            new java.net.URL("http://packages.test/a.jar").openStream().transferTo(System.out); } }"#;
        desk.stack.device.write("Fetch.java", program);
        let asking = desk.run("java Fetch.java 2>/dev/null").await;
        assert_eq!(asking["approval"]["summary"], "Connect to packages.test", "{asking}");
        let fetched = desk.stack.client.decide(&asking, "allow").await;
        assert_eq!(fetched["output"], "GET http://packages.test/a.jar HTTP/1.1\n");
    });
}

#[test]
fn registry_settings_are_shown_without_their_tokens() {
    isolated(async {
        let desk = Desk::with_variables(&[("ACME_TOKEN", "granted")]).await;
        desk.owner(
            r#"printf '@acme:registry=https://npm.acme.test/\n//npm.acme.test/:_authToken=secret\n' >~/.npmrc
            mkdir -p ~/.config/pip ~/.m2; printf '[global]\nindex-url = https://me:secret@pip.acme.test/\n' >~/.config/pip/pip.conf
            echo '<settings><servers><server><password>secret</password></server></servers><mirrors/></settings>' >~/.m2/settings.xml"#,
        );
        let shown = desk
            .output("npm config get @acme:registry; pip config get global.index-url; cat ~/.m2/settings.xml")
            .await;
        assert_eq!(
            shown,
            "https://npm.acme.test/\nhttps://pip.acme.test/\n<settings><mirrors/></settings>\n"
        );
        let tokens = "grep Token ~/.npmrc; echo $ACME_TOKEN";
        assert_eq!(desk.output(tokens).await, "\n");

        desk.owner("sed -i 's/secret/${ACME_TOKEN}/' ~/.npmrc");
        desk.device("allow project --env ACME_TOKEN").await;
        assert_eq!(desk.output(tokens).await, "//npm.acme.test/:_authToken=${ACME_TOKEN}\ngranted\n");
    });
}

#[test]
fn whatever_the_path_leads_to_runs_and_the_rest_can_be_shown() {
    isolated(async {
        let desk = Desk::with_variables(&[("PATH", "~/.local/bin:$PATH")]).await;
        desk.owner(
            r"cd; mkdir -p .local/bin apps/greet .cache/ms-playwright tools; echo browser >.cache/ms-playwright/chrome
            echo hello >apps/greet/words; printf '#!/bin/sh\ncat $(dirname $(realpath $0))/words\n' >apps/greet/greet
            chmod +x apps/greet/greet; ln -s ~/apps/greet/greet .local/bin; echo echo server >tools/mcp.sh",
        );
        assert_eq!(desk.output("greet; cat ~/.cache/ms-playwright/chrome").await, "hello\nbrowser\n");
        assert_advises(&desk.run("sh ~/tools/mcp.sh").await, "--readable");

        desk.device("allow project --readable tools").await;
        assert!(desk.agent_runs("scripted", "sh ~/tools/mcp.sh").await.contains("server"));
        assert_advises(&desk.run("touch ~/tools/new").await, "unsandboxed");
        desk.device("allow project --reset").await;
        assert!(text(&desk.run("sh ~/tools/mcp.sh").await["output"]).contains("No such file"));
    });
}
