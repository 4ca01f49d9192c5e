//! Looks at a page with the computer's own Chrome, Chromium or Edge.

mod devtools;
mod watch;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use base64::prelude::*;
use longarm_protocol::{Code, Result, budget, tools::Screenshot};
use serde_json::json;
use tokio::time::timeout;

use self::devtools::DevTools;
use crate::{
    environment,
    process::{Launch, Tree, unattended},
};

const PROGRAMS: [&str; 8] = [
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "microsoft-edge-stable",
    "chrome",
    "chrome-headless-shell",
];

/// It speaks its protocol on descriptors 3 and 4, and so opens no port. Its profile is made where it runs.
const START: &str = r#"profile=$(mktemp -d) || exit; trap 'rm -rf "$profile"' EXIT; trap exit TERM
"$0" --user-data-dir="$profile" "$@" 3<&0 4>&1 </dev/null >&2"#;

const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-crash-reporter",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-gpu",
    "--hide-scrollbars",
    "--password-store=basic",
];

const LOADING: Duration = Duration::from_secs(15);
const WHOLE_LOOK: Duration = Duration::from_secs(35);
const GRACE: Duration = Duration::from_secs(2);

/// Below this width a page is laid out as on a phone.
const NARROWEST_DESKTOP: u32 = 768;
const TALLEST: u32 = 7_800;

pub struct View {
    pub url: String,
    pub width: u32,
    pub is_full_page: bool,
}

pub fn find() -> Result<PathBuf> {
    // A snap cannot start in a sandbox, and Ubuntu's `chromium-browser` is a script that starts one.
    let is_snap = |program: &Path| {
        program.starts_with("/snap")
            || program.ends_with("chromium-browser") && Path::new("/snap/bin/chromium").exists()
    };
    PROGRAMS.into_iter().filter_map(environment::find_program).find(|program| !is_snap(program)).ok_or_else(|| {
        Code::Unavailable.because(
            "The computer has no Chrome, Chromium or Edge on the daemon's PATH. The user must install one, such as with \
             `sudo apt install chromium`, or on Ubuntu Google's package of Chrome: a snap does not work.",
        )
    })
}

/// For a sandbox of ours, in which its own cannot start.
pub fn confined(program: &Path, cwd: &Path) -> Launch {
    launch(program, cwd).args(["--no-sandbox"])
}

/// For a computer with no sandbox. It finds no name but `localhost` and `hosts`.
pub fn unconfined(program: &Path, cwd: &Path, hosts: &[String]) -> Launch {
    let names = hosts.iter().filter_map(|host| host.split(':').next());
    let spared: String = names.map(|name| format!(", EXCLUDE {name}")).collect();
    let rules = format!("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost{spared}");
    #[cfg(unix)]
    let is_root = rustix::process::geteuid().is_root();
    #[cfg(not(unix))]
    let is_root = false;
    // Its own sandbox refuses root.
    launch(program, cwd).args(["--no-proxy-server", &rules]).args(is_root.then_some("--no-sandbox"))
}

fn launch(program: &Path, cwd: &Path) -> Launch {
    unattended("/bin/sh", cwd).args(["-c", START]).args([program]).args(FLAGS)
}

/// Gives what the page did, and its image as PNG.
pub async fn look(launch: &Launch, view: &View) -> Result<(Screenshot, Vec<u8>)> {
    let unstarted = |error| Code::Unavailable.because(format!("The browser did not start: {error}."));
    let (mut tree, pipes) = Tree::spawn(launch).await.map_err(unstarted)?;
    let mut tools = DevTools::over(pipes);
    let stuck = || {
        Code::Unavailable
            .because("The page did not answer in time. Look at the server's output, and for an endless loop.")
    };
    let seen = timeout(WHOLE_LOOK, capture(&mut tools, view)).await.unwrap_or_else(|_| Err(stuck()));
    let _ = tree.stop(GRACE).await;
    seen
}

async fn capture(tools: &mut DevTools, view: &View) -> Result<(Screenshot, Vec<u8>)> {
    let (width, is_phone) = (view.width, view.width < NARROWEST_DESKTOP);
    let screen = if is_phone { 844 } else { 800 };
    tools.open_page().await?;
    for domain in ["Page", "Runtime", "Network"] {
        tools.call(&format!("{domain}.enable"), json!({})).await?;
    }
    tools.call("Page.setLifecycleEventsEnabled", json!({ "enabled": true })).await?;
    let metrics = json!({ "width": width, "height": screen, "deviceScaleFactor": 1, "mobile": is_phone });
    tools.call("Emulation.setDeviceMetricsOverride", metrics).await?;

    let navigation = tools.call("Page.navigate", json!({ "url": view.url })).await?;
    if let Some(error) =
        navigation["errorText"].as_str().filter(|error| !error.contains("HTTP_RESPONSE_CODE"))
    {
        let mend = match error.contains("ERR_ABORTED") {
            true => "It may be a download, which has nothing to show.",
            false => "Look at the server's output.",
        };
        return Err(
            Code::Unavailable.because(format!("The browser could not load {}: {error}. {mend}", view.url))
        );
    }
    let has_settled = timeout(LOADING, tools.settle()).await.ok().transpose()?.is_some();

    let layout = tools.call("Page.getLayoutMetrics", json!({})).await?;
    // A phone shrinks a page that is wider than its screen.
    let number = |of: &str, name: &str| layout[of][name].as_f64().unwrap_or_default();
    let scale = f64::from(width) / number("cssLayoutViewport", "clientWidth").max(width.into());
    let page_height = ((number("cssContentSize", "height") * scale).round() as u32).max(screen);
    let height = if view.is_full_page { page_height.min(TALLEST) } else { screen };
    let clip = json!({ "x": 0, "y": 0, "width": f64::from(width) / scale, "height": f64::from(height) / scale, "scale": scale });
    let wanted =
        if view.is_full_page { json!({ "clip": clip, "captureBeyondViewport": true }) } else { json!({}) };
    let image = tools.call("Page.captureScreenshot", wanted).await?;
    let target = tools.call("Target.getTargetInfo", json!({})).await?;

    let about = |name: &str| budget::brief(target["targetInfo"][name].as_str().unwrap_or_default(), 1_000);
    let screenshot = Screenshot {
        url: about("url"),
        title: about("title"),
        width,
        height,
        page_height: (page_height > height).then_some(page_height),
        next: advice(has_settled, &view.url, &tools.watch.seen.failed_requests),
        ..std::mem::take(&mut tools.watch.seen)
    };
    Ok((screenshot, BASE64_STANDARD.decode(image["data"].as_str().unwrap_or_default()).unwrap_or_default()))
}

fn advice(has_settled: bool, page: &str, failed_requests: &[String]) -> Option<String> {
    let origin: String = page.split_inclusive('/').take(3).collect();
    let (own, other): (Vec<_>, Vec<_>) =
        failed_requests.iter().partition(|request| request.starts_with(&origin));
    let sentences = [
        (!has_settled, "The page had not finished loading."),
        (
            own.iter().any(|request| request.contains(": HTTP 5")),
            "The server failed a request, as on a compile error; its output says why.",
        ),
        (
            other.iter().any(|request| !request.contains(": HTTP ")),
            "The browser reaches only the workspace's servers and the project's allowed hosts. The user can allow one from preview_open's link.",
        ),
    ];
    let said =
        Vec::from_iter(sentences.into_iter().filter_map(|(holds, sentence)| holds.then_some(sentence)));
    (!said.is_empty()).then(|| said.join(" "))
}
