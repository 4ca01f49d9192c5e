//! A running `longarm serve`.

use std::{collections::BTreeSet, net::TcpListener, sync::Mutex};

use super::{Client, Database, Home, Process};

pub const ACCOUNT: &str = "owner";
pub const PASSWORD: &str = "a test password";

pub struct Gateway {
    /// Where it listens, with no trailing slash.
    pub url: String,
    pub process: Process,
    pub database: Database,
    /// Its commands work on the gateway's database.
    pub home: Home,
    arguments: Vec<String>,
}

impl Gateway {
    /// Starts on a new database with the account [`ACCOUNT`]. Calls are not rate limited unless `flags` say so.
    pub async fn start(flags: &[&str]) -> Self {
        let gateway = Self::on(Database::create().await, flags).await;
        gateway.add_account(ACCOUNT).await;
        gateway
    }

    pub async fn on(database: Database, flags: &[&str]) -> Self {
        Self::in_home(Home::default(), database, flags).await
    }

    pub async fn in_home(mut home: Home, database: Database, flags: &[&str]) -> Self {
        home.env =
            vec![("DATABASE_URL".into(), database.url.clone()), ("LONGARM_RATE_LIMIT".into(), "0".into())];
        loop {
            let address = format!("127.0.0.1:{}", free_port());
            let arguments = [&["serve", "--listen", &address], flags].concat();
            let mut process = home.spawn(&arguments);
            if process.prints("MCP URL").await {
                let arguments = arguments.into_iter().map(Into::into).collect();
                return Self { url: format!("http://{address}"), process, database, home, arguments };
            }
            assert!(process.log().contains("cannot listen"), "{}", process.log());
        }
    }

    /// Starts again on the same address, after `process` was ended.
    pub async fn start_again(&mut self) {
        assert!(self.try_start_again().await, "{}", self.process.log());
    }

    /// False if it refuses to start.
    pub async fn try_start_again(&mut self) -> bool {
        self.process = self.home.spawn(&self.arguments.iter().map(String::as_str).collect::<Vec<_>>());
        self.process.prints("MCP URL").await
    }

    /// `kill -9`, and a new start.
    pub async fn crash(&mut self) {
        self.process.kill().await;
        self.start_again().await;
    }

    /// Adds an account whose password is [`PASSWORD`].
    pub async fn add_account(&self, name: &str) {
        let outcome = self.home.try_run(&["account", "add", name, "--password-stdin"], PASSWORD).await;
        assert!(outcome.status.success(), "{}", outcome.stderr);
    }

    /// A client with a new token that has the default scopes.
    pub async fn client(&self, account: &str) -> Client {
        Client::new(&self.url, &self.home.run(&["token", "create", "--account", account]).await)
    }

    /// `scopes` has commas between them.
    pub async fn client_with(&self, account: &str, scopes: &str) -> Client {
        Client::new(
            &self.url,
            &self.home.run(&["token", "create", "--account", account, "--scope", scopes]).await,
        )
    }
}

/// A free port below the range that the system hands out, so that it stays free through a restart.
pub fn free_port() -> u16 {
    // One that was given out may not be bound yet.
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let candidates = std::iter::repeat_with(|| 10_000 + (uuid::Uuid::new_v4().as_u128() % 20_000) as u16);
    let mut unused = candidates.take(1000).filter(|&port| GIVEN.lock().unwrap().insert(port));
    unused.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a free port")
}
