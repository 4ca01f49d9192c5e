//! LM Studio's command line: a script that hands its arguments to the double.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::ModelServer;

const ESTIMATE: &str = "Estimated GPU Memory:   1.25 GB\nEstimated Total Memory: 1.25 GB\n\nEstimate: This model may be loaded.\n";

impl ModelServer {
    /// Puts `lms` where LM Studio installs it under `home`.
    pub async fn install_lms(&self, home: &Path) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (folder, port) = (home.join(".lmstudio/bin"), listener.local_addr().unwrap().port());
        fs::create_dir_all(&folder).unwrap();
        let script =
            format!("#!/bin/bash\nexec 3<>/dev/tcp/127.0.0.1/{port}\necho \"$*\" >&3\ncat <&3 >&2\n");
        fs::write(folder.join("lms"), script).unwrap();
        fs::set_permissions(folder.join("lms"), fs::Permissions::from_mode(0o755)).unwrap();
        let server = self.clone();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let arguments = BufReader::new(&mut stream).lines().next_line().await.unwrap().unwrap();
                server.engine().commands.push(arguments.clone());
                match arguments.split(' ').nth(1) {
                    Some("start") => server.start(),
                    Some("stop") => server.stop().await,
                    _ => stream.write_all(ESTIMATE.as_bytes()).await.unwrap(),
                }
            }
        });
    }
}
