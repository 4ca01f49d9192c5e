//! What the tests against other people's programs share.

pub mod desk;

use std::{path::Path, process::Command};

pub use longarm_testkit::real::{RealAgent, tool};
use longarm_testkit::real::{again_in_isolation, is_isolated};

/// For a differential test. `LONGARM_DIFFERENTIAL_SEEDS=N` goes on to further ones.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("LONGARM_DIFFERENTIAL_SEEDS").map_or(2, |count| count.parse().unwrap())
}

/// Writes `certificate.pem` and `key.pem` for a server of these names, and the `authority.pem` that vouches for it.
pub fn make_certificate(folder: &Path, names: &str) {
    let script = "new='req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl $new -subj /CN=authority -keyout authority.key -out authority.pem
        openssl $new -subj /CN=server -keyout key.pem -out certificate.pem -CA authority.pem -CAkey authority.key \\
            -addext basicConstraints=CA:FALSE -addext subjectAltName=$0";
    assert!(
        Command::new("sh")
            .args(["-ec", script, names])
            .current_dir(folder)
            .output()
            .unwrap()
            .status
            .success()
    );
}

/// Runs the calling `#[test]` again, in isolation.
pub fn isolated(test: impl Future<Output = ()>) {
    if is_isolated() {
        return tokio::runtime::Runtime::new().unwrap().block_on(test);
    }
    let output = again_in_isolation()
        .args(["--exact", std::thread::current().name().unwrap(), "--include-ignored", "--nocapture"])
        .output()
        .expect("unshare is installed");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{printed}");
    assert!(output.status.success() && printed.contains("1 passed"), "the isolated run failed: see above");
}

/// Makes an isolated test for each agent from an `async fn(RealAgent)`.
macro_rules! for_each_agent {
    ($test:ident) => {
        for_each_agent!($test: codex Codex, claude Claude, opencode OpenCode, gemini Gemini);
    };
    ($test:ident: $($name:ident $agent:ident),+) => {
        mod $test {
            $(#[test]
            fn $name() {
                $crate::rig::isolated(super::$test($crate::rig::RealAgent::$agent));
            })+
        }
    };
}
pub(crate) use for_each_agent;
