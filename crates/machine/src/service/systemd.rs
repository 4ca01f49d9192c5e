//! A systemd user unit.

use std::{io, path::PathBuf};

use super::{Definition, Installed, Service, home, run};

const UNIT: &str = "longarm.service";

pub fn unit(service: &Service) -> io::Result<Definition> {
    let command: Vec<_> = service.command_line().map(|word| quoted(&word)).collect();
    let environment: String = service
        .environment
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    // The colon turns off the expansion of `$`. With `mixed`, the daemon gets to stop its own children first.
    let content = format!(
        "[Unit]
Description=Longarm device daemon
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=:{}
{environment}Restart=on-failure
RestartSec=5
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=default.target
",
        command.join(" ")
    );
    let config = match service.environment.get("XDG_CONFIG_HOME").map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => folder,
        _ => home()?.join(".config"),
    };
    Ok(Definition { path: config.join("systemd/user").join(UNIT), content: content.into() })
}

pub fn install(service: &Service) -> io::Result<Installed> {
    systemctl(&["show-environment"]).map_err(|error| {
        io::Error::other(format!(
            "systemd has no session for this user ({error}): log in as this user directly, not through su or sudo, \
             or have your own init system run `longarm device run`"
        ))
    })?;
    let definition = unit(service)?.write()?;
    systemctl(&["daemon-reload"])?;
    systemctl(&["enable", UNIT])?;
    systemctl(&["restart", UNIT])?;
    // This may be refused, and may have been done already.
    let _ = run("loginctl", &["--no-ask-password", "enable-linger"]);
    let user = run("id", &["-un"])?;
    let lingers =
        run("loginctl", &["show-user", &user, "--property=Linger", "--value"]).is_ok_and(|it| it == "yes");
    let warning = (!lingers).then(|| {
        format!("It stops when you log out. To keep it running: sudo loginctl enable-linger {user}")
    });
    Ok(Installed { definition, follow_log: format!("journalctl --user -fu {UNIT}"), warning })
}

pub fn remove() -> io::Result<()> {
    systemctl(&["disable", "--now", UNIT])
}

fn systemctl(arguments: &[&str]) -> io::Result<()> {
    run("systemctl", &[&["--user"], arguments].concat()).map(drop)
}

fn quoted(word: &str) -> String {
    let escaped = word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
    format!("\"{}\"", escaped.replace('%', "%%"))
}
