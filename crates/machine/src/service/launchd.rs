//! A launchd agent.

use std::{io, thread, time::Duration};

use super::{Definition, Installed, Service, home, run, xml_text};

const LABEL: &str = "dev.longarm.device";

pub fn agent(service: &Service) -> io::Result<Definition> {
    let string = |text: &str| format!("<string>{}</string>", xml_text(text));
    let arguments: String = service.command_line().map(|word| format!("    {}\n", string(&word))).collect();
    let environment: String = service
        .environment
        .iter()
        .map(|(name, value)| format!("    <key>{}</key>{}\n", xml_text(name), string(value)))
        .collect();
    let log = string(&service.log().display().to_string());
    // Without `Interactive`, launchd throttles the builds and tests that agents run.
    let content = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    );
    Ok(Definition {
        path: home()?.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        content: content.into(),
    })
}

pub fn install(service: &Service) -> io::Result<Installed> {
    remove()?;
    let definition = agent(service)?.write()?;
    run("launchctl", &["bootstrap", &domain()?, &definition.to_string_lossy()])?;
    Ok(Installed { definition, follow_log: format!("tail -f '{}'", service.log().display()), warning: None })
}

pub fn remove() -> io::Result<()> {
    let target = format!("{}/{LABEL}", domain()?);
    // `bootout` can return before the agent has gone, and loading it again would then fail.
    for _ in 0..100 {
        if run("launchctl", &["print", &target]).is_err() {
            return Ok(());
        }
        let _ = run("launchctl", &["bootout", &target]);
        thread::sleep(Duration::from_millis(250));
    }
    Err(io::Error::other(format!("the daemon does not stop: try `launchctl bootout {target}`")))
}

fn domain() -> io::Result<String> {
    Ok(format!("gui/{}", run("id", &["-u"])?))
}
