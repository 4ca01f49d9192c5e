//! What LM Studio offers only through its command line. The arguments are fixed, and no shell reads them.

use std::{env, process::Stdio, time::Duration};

use longarm_machine::time_limit::within;
use longarm_protocol::{Code, Result, budget, refuse};
use tokio::process::Command;

use crate::{Estimate, Kind, Model, Server};

const PATIENCE: Duration = Duration::from_secs(120);

impl Server {
    /// Gives whether it had to be started.
    pub async fn start(&self) -> Result<bool> {
        if self.models().await.is_ok() {
            return Ok(false);
        }
        let port = self.lms_port("start")?.to_string();
        // Without `--bind`, a remembered setting could open it to the network.
        lms(&["server", "start", "--port", &port, "--bind", "127.0.0.1"]).await?;
        self.models().await.map(|_| true)
    }

    /// Gives whether it was running.
    pub async fn stop(&self) -> Result<bool> {
        if self.models().await.is_err() {
            return Ok(false);
        }
        self.lms_port("stop")?;
        let _vacated = self.residences.vacate()?;
        lms(&["server", "stop"]).await.map(|_| true)
    }

    pub(crate) async fn estimate_with_lms(
        &self,
        model: &Model,
        context_length: Option<u32>,
    ) -> Result<Estimate> {
        self.lms_port("get an estimate from")?;
        let length = context_length.map(|length| length.to_string());
        let mut arguments = vec!["load", "--estimate-only", "--yes"];
        arguments.extend(length.iter().flat_map(|length| ["--context-length", length]));
        arguments.extend(["--", &model.key]);
        let explanation = lms(&arguments).await?;
        Ok(Estimate { total_bytes: total_bytes(&explanation), explanation })
    }

    fn lms_port(&self, verb: &str) -> Result<u16> {
        match (self.kind(), self.address.local_port()) {
            (None | Some(Kind::LmStudio), Some(port)) => Ok(port),
            _ => refuse!(
                Unavailable,
                "{self}: Longarm can {verb} only LM Studio, on the paired computer itself. Do it there by hand."
            ),
        }
    }
}

async fn lms(arguments: &[&str]) -> Result<String> {
    // A service's PATH rarely has the folder that LM Studio installs into.
    let installed = || which::which_in("lms", Some(env::home_dir()?.join(".lmstudio").join("bin")), ".").ok();
    let Some(program) = longarm_machine::environment::find_program("lms").or_else(installed) else {
        refuse!(Unavailable, "LM Studio's `lms` command was not found. Install LM Studio and open it once.");
    };
    // Not a process tree of ours: the LM Studio that this starts is meant to outlive the daemon.
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(longarm_machine::environment::without_secrets())
        .env("NO_COLOR", "1");
    let running = within(PATIENCE, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let failed =
        |reason: String| Code::ModelFailed.because(format!("`lms {}` failed: {reason}", arguments.join(" ")));
    let output = running
        .map_err(|_| failed("it did not finish.".into()))?
        .map_err(|error| failed(error.to_string()))?;
    let said = budget::brief(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim(), 3000);
    if output.status.success() { Ok(said) } else { Err(failed(said)) }
}

fn total_bytes(report: &str) -> Option<u64> {
    let mut words = report.split_once("Estimated Total Memory:")?.1.split_whitespace();
    let amount: f64 = words.next()?.parse().ok()?;
    let unit = match words.next()? {
        "MB" => 1e6,
        "GB" => 1e9,
        "MiB" => f64::from(1 << 20),
        "GiB" => f64::from(1 << 30),
        _ => return None,
    };
    Some((amount * unit).round() as u64)
}
