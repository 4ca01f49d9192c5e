//! Where the third-party programs are, and the isolation that they run in.

mod agents;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub use agents::RealAgent;

const ISOLATED: &str = "TEST_IS_ISOLATED";

const PASSED_ON: [&str; 2] = ["LONGARM_BINARIES", "LONGARM_DIFFERENTIAL_SEEDS"];

fn tools() -> PathBuf {
    std::env::var_os("LONGARM_TEST_TOOLS").map_or("/var/tmp/longarm-test-tools".into(), PathBuf::from)
}

/// Something that `.ci/install` put in place, such as `node/bin/node`.
pub fn tool(relative: &str) -> PathBuf {
    let path = tools().join(relative);
    assert!(path.exists(), "{} is missing: run .ci/install", path.display());
    path
}

pub fn is_isolated() -> bool {
    std::env::var_os(ISOLATED).is_some()
}

/// Runs this program again as `nobody`, with an empty environment, a fresh home folder and `/tmp`, Node.js on the
/// `PATH`, and no network but loopback. Agents read credentials and call home otherwise. Whatever it leaves running
/// ends with it. It takes root, and the program's arguments are to be added.
pub fn again_in_isolation() -> Command {
    let program = std::env::current_exe().unwrap();
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let mut command = Command::new("unshare");
    command
        .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["sh", "-euc", include_str!("real/isolate.sh"), "isolate"])
        .args([checkout, program.ancestors().nth(2).unwrap(), &tools()])
        .arg(format!("{ISOLATED}=1"))
        .args(PASSED_ON.iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?))))
        .arg(&program);
    command
}
