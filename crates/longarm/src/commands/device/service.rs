//! `longarm device install` and `uninstall`.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use longarm_device::{Home, Options, identity::Identity, status};
use longarm_machine::service::{Manager, Service};

/// Variables that move an agent's settings or a model server, and hold no secret.
const ALSO_RECORDED: &[&str] =
    &["CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "OPENCODE_CONFIG", "OLLAMA_HOST"];
const PATIENCE: Duration = Duration::from_secs(20);

pub async fn install(home: &Home, options: &Options) -> anyhow::Result<()> {
    let identity = Identity::require(home)?;
    let service = service(home, options)?;
    ensure!(
        status::link(home)?.is_none() || Manager::NATIVE.is_installed(&service)?,
        "a daemon already runs here, from `longarm up` or `longarm device run`; stop it first"
    );
    let installed = Manager::NATIVE.install(&service)?;
    say!("Installed {}. The daemon starts whenever you log in.", installed.definition.display());
    if let Some(warning) = installed.warning {
        say!("{warning}");
    }
    say!(
        "It has this shell's PATH and none of its API keys, so agents must be signed in. After PATH changes, install again."
    );
    say!("Its log: {}", installed.follow_log);

    let since = Instant::now();
    loop {
        match status::link(home)? {
            Some(state) if state == status::CONNECTED => {
                break say!("It is connected to {}.", identity.gateway);
            }
            Some(state) if since.elapsed() > PATIENCE => {
                break say!("It runs, and is {state}. Next: `longarm doctor`.");
            }
            None if since.elapsed() > PATIENCE => bail!("the daemon does not stay up; its log says why"),
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
    Ok(())
}

pub fn uninstall(home: &Home) -> anyhow::Result<()> {
    if Manager::NATIVE.uninstall(&service(home, &Options::default())?)? {
        say!("Stopped and removed the service. This computer stays paired until `longarm device unpair`.");
    } else {
        say!("No service is installed.");
    }
    Ok(())
}

pub fn is_installed(home: &Home) -> bool {
    service(home, &Options::default())
        .and_then(|service| Manager::NATIVE.is_installed(&service))
        .unwrap_or(false)
}

fn service(home: &Home, options: &Options) -> std::io::Result<Service> {
    let flags =
        [options.no_sandbox.then_some("--no-sandbox"), options.no_discovery.then_some("--no-discovery")];
    let arguments = ["device", "run", "--service"]
        .into_iter()
        .chain(flags.into_iter().flatten())
        .map(Into::into)
        .collect();
    Service::of_this_program(arguments, home.path().to_owned(), ALSO_RECORDED)
}
