//! A Windows logon task. A true service could not use the user's logins.

use std::{env, io};

use super::{Definition, Installed, Service, run, xml_text};

const LAUNCHER: &str = "device.cmd";

/// A task can neither set variables nor restart a program that fails, so it runs this script.
pub fn launcher(service: &Service) -> Definition {
    let quoted = |text: &str| format!("\"{}\"", text.replace('%', "%%"));
    // No quoting gets a quotation mark or a line break through cmd.exe, and a path needs neither.
    let environment: String = (service.environment.iter())
        .map(|(name, value)| {
            format!("set {}\n", quoted(&format!("{name}={value}").replace(['"', '\r', '\n'], "")))
        })
        .collect();
    let command: Vec<_> = service.command_line().map(|word| quoted(&word)).collect();
    let (command, log) = (command.join(" "), quoted(&service.log().display().to_string()));
    let script = format!(
        "@echo off
chcp 65001 >nul
{environment}:start
{command} >>{log} 2>&1 && exit /b
\"%SystemRoot%\\System32\\timeout.exe\" /t 5 /nobreak >nul
goto start
"
    );
    Definition { path: service.state.join(LAUNCHER), content: script.replace('\n', "\r\n").into() }
}

pub fn task(service: &Service) -> Definition {
    let user = xml_text(&format!("{}\\{}", env::var("USERDOMAIN").unwrap_or_default(), user_name()));
    let folder = xml_text(&service.state.display().to_string());
    // `conhost --headless` gives the script a console with no window.
    let xml = format!(
        r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals><Principal><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal></Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions>
    <Exec>
      <Command>%SystemRoot%\System32\conhost.exe</Command>
      <Arguments>--headless cmd.exe /d /v:off /c .\{LAUNCHER}</Arguments>
      <WorkingDirectory>{folder}</WorkingDirectory>
    </Exec>
  </Actions>
</Task>
"#
    );
    let content = format!("\u{feff}{xml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    Definition { path: service.state.join("device-task.xml"), content }
}

pub fn install(service: &Service) -> io::Result<Installed> {
    // cmd.exe reads a script as it goes, so the old one must end before it is replaced.
    remove()?;
    launcher(service).write()?;
    let definition = task(service).write()?;
    run("schtasks", &["/Create", "/F", "/TN", &name(), "/XML", &definition.to_string_lossy()])?;
    run("schtasks", &["/Run", "/TN", &name()])?;
    Ok(Installed {
        definition,
        follow_log: format!("Get-Content -Wait '{}'", service.log().display()),
        warning: None,
    })
}

pub fn remove() -> io::Result<()> {
    if run("schtasks", &["/Query", "/TN", &name()]).is_ok() {
        // This fails if the task is not running.
        let _ = run("schtasks", &["/End", "/TN", &name()]);
        run("schtasks", &["/Delete", "/F", "/TN", &name()])?;
    }
    Ok(())
}

/// All of a computer's users share one list of tasks.
fn name() -> String {
    format!("Longarm for {}", user_name())
}

fn user_name() -> String {
    env::var("USERNAME").unwrap_or_default()
}
