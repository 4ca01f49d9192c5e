//! The gateway behind Debian's pgbouncer.

use longarm_testkit::harness::{ACCOUNT, Database, Device, Gateway, Stack, free_port, until};
use tokio::{net::TcpStream, process::Command};

use crate::rig::{isolated, tool};

#[test]
fn pgbouncer_in_session_mode_needs_no_settings() {
    isolated(async {
        let (server, port) = (Database::create().await.options(), free_port());
        let (user, name) = (server.get_username(), server.get_database().unwrap());
        let settings = format!(
            "[databases]\n{name} = host={} port={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nauth_type = scram-sha-256\nauth_file = users\n",
            server.get_socket().unwrap().display(),
            server.get_port(),
        );
        std::fs::write("pgbouncer.ini", settings).unwrap();
        std::fs::write("users", format!("\"{user}\" \"sesame\"\n")).unwrap();
        let _pooler = Command::new(tool("pgbouncer/usr/sbin/pgbouncer"))
            .arg("pgbouncer.ini")
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        until("pgbouncer listens", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;

        let url = format!("postgres://{user}:sesame@127.0.0.1:{port}/{name}");
        let gateway = Gateway::on(Database { url }, &[]).await;
        gateway.add_account(ACCOUNT).await;
        let device = Device::pair(&gateway, "Home PC").await;
        let mut stack = Stack::around(gateway, device).await;
        let peer = stack.peer().await;
        assert_eq!(stack.send(&peer, "before ✓").await["output"], "before ✓");

        // The next gateway gets server connections that the dead one used.
        stack.gateway.crash().await;
        assert_eq!(stack.client.completed(&stack.submit(&peer, "after").await).await["output"], "after");
    });
}
