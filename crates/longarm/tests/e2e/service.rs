//! The daemon as its service manager runs it. systemd itself is a double that accepts every command.
#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::symlink};

use longarm_testkit::harness::{ACCOUNT, Device, Gateway};

#[tokio::test]
async fn a_service_ends_with_success_once_its_computer_is_unpaired_and_so_is_not_restarted() {
    let gateway = Gateway::start(&[]).await;
    let Device { id, mut home, .. } = Device::pair(&gateway, "Home PC").await;
    for program in ["systemctl", "loginctl"] {
        symlink("/bin/true", home.path().join(program)).unwrap();
    }
    home.env.push(("PATH".into(), format!("{}:/usr/bin:/bin", home.path().display())));
    assert!(home.spawn(&["device", "install", "--no-sandbox", "--no-discovery"]).prints("Installed").await);
    let unit = fs::read_to_string(home.path().join(".config/systemd/user/longarm.service")).unwrap();
    assert!(unit.contains("\nRestart=on-failure\n"), "{unit}");
    let command = unit.lines().find(|line| line.starts_with("ExecStart=")).unwrap();
    let arguments: Vec<_> = command.split('"').skip(3).step_by(2).collect();

    let mut daemon = home.spawn(&arguments);
    gateway.client(ACCOUNT).await.wait_until_online(&id).await;
    // Any other failure is still one.
    assert!(home.refusal(&arguments).await.contains("already runs"));
    gateway.home.run(&["account", "remove", ACCOUNT]).await;
    assert!(daemon.exit().await.success() && daemon.log().contains("no longer knows this computer"));

    // At the next login, and again once the pairing is forgotten here.
    home.run(&arguments).await;
    assert!(home.refusal(&["device", "run", "--no-discovery"]).await.contains("no longer knows"));
    home.run(&["device", "unpair"]).await;
    assert!(home.try_run(&arguments, "").await.stderr.contains("`longarm device install`"));
    home.run(&arguments).await;

    gateway.add_account(ACCOUNT).await;
    let code = gateway.home.run(&["pairing-code", "--account", ACCOUNT]).await;
    let paired = home.run(&["device", "pair", &gateway.url, "--code", &code]).await;
    assert!(paired.contains("`longarm device install`"), "{paired}");
}
