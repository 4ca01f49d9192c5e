//! Where the third-party programs are, and the isolation that they run in.

mod agents;
pub mod desk;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub use agents::RealAgent;
pub(crate) use agents::for_each_agent;

const ISOLATED: &str = "TEST_IS_ISOLATED";

const PASSED_ON: [&str; 2] = ["LONGARM_BINARIES", "LONGARM_DIFFERENTIAL_SEEDS"];

/// For a differential test. `LONGARM_DIFFERENTIAL_SEEDS=N` goes on to further ones.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("LONGARM_DIFFERENTIAL_SEEDS").map_or(2, |count| count.parse().unwrap())
}

fn tools() -> PathBuf {
    std::env::var_os("LONGARM_TEST_TOOLS").map_or("/var/tmp/longarm-test-tools".into(), PathBuf::from)
}

/// Something that `.ci/install` put in place, such as `node/bin/node`.
pub fn tool(relative: &str) -> PathBuf {
    let path = tools().join(relative);
    assert!(path.exists(), "{} is missing: run .ci/install", path.display());
    path
}

/// Runs the calling `#[test]` again as `nobody`, with an empty environment, a fresh home folder and `/tmp`,
/// Node.js on the `PATH`, and no network but loopback. Agents read credentials and call home otherwise.
/// Whatever the test leaves running ends with it.
pub fn isolated(test: impl Future<Output = ()>) {
    if std::env::var_os(ISOLATED).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(test);
    }
    let suite = std::env::current_exe().unwrap();
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let output = Command::new("unshare")
        .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["sh", "-euc", include_str!("rig/isolate.sh"), "isolate"])
        .args([checkout, suite.ancestors().nth(2).unwrap(), &tools()])
        .arg(format!("{ISOLATED}=1"))
        .args(PASSED_ON.iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?))))
        .arg(&suite)
        .args(["--exact", std::thread::current().name().unwrap(), "--include-ignored", "--nocapture"])
        .output()
        .expect("unshare is installed");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{printed}");
    assert!(output.status.success() && printed.contains("1 passed"), "the isolated run failed: see above");
}
