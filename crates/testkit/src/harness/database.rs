//! A database for each test, on one PostgreSQL server that the test process starts.

use std::fs::File;

use longarm_postgres::Embedded;
use rustix::process::getuid;
use sqlx::{AssertSqlSafe, Connection, PgConnection, postgres::PgConnectOptions};
use tokio::sync::OnceCell;

use crate::proxy::Proxy;

#[derive(Clone)]
pub struct Database {
    pub url: String,
}

impl Database {
    pub async fn create() -> Self {
        Self::create_with("").await
    }

    /// `options` are those of `CREATE DATABASE`.
    pub async fn create_with(options: &str) -> Self {
        static SERVER: OnceCell<(Embedded, File)> = OnceCell::const_new();
        let (server, _) = SERVER.get_or_init(start_server).await;
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        let mut connection = PgConnection::connect(server.url()).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name} {options}")))
            .execute(&mut connection)
            .await
            .unwrap();
        Self { url: server.url_of(&name) }
    }

    pub fn options(&self) -> PgConnectOptions {
        self.url.parse().unwrap()
    }

    /// The same database, reached through a proxy that can misbehave.
    pub async fn behind_proxy(self) -> (Self, Proxy) {
        let options = self.options();
        let socket = options.get_socket().unwrap().join(format!(".s.PGSQL.{}", options.get_port()));
        let proxy = Proxy::to(socket.to_str().unwrap()).await;
        let (user, name) = (options.get_username(), options.get_database().unwrap());
        (
            Self {
                url: format!(
                    "{}/{name}?sslmode=disable",
                    proxy.url.replace("http://", &format!("postgres://{user}@"))
                ),
            },
            proxy,
        )
    }

    /// For what no public surface can do, such as making a record a day older.
    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connect().await).await.unwrap();
    }

    /// The one `bigint` that `sql` selects.
    pub async fn count(&self, sql: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut self.connect().await).await.unwrap()
    }
}

/// The server ends with this process. Its files are removed by a later run, which finds their lock free.
async fn start_server() -> (Embedded, File) {
    let runs = std::env::temp_dir().join(format!("longarm-test-databases-{}", getuid().as_raw()));
    for earlier in std::fs::read_dir(&runs).into_iter().flatten().flatten() {
        if File::open(earlier.path().join("in-use")).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = std::fs::remove_dir_all(earlier.path());
        }
    }
    let own = runs.join(&uuid::Uuid::new_v4().simple().to_string()[..8]);
    std::fs::create_dir_all(&own).unwrap();
    // Locked before it gets its name, so that no other run sees it free.
    let lock = File::create(own.join("new")).unwrap();
    lock.lock().and_then(|()| std::fs::rename(own.join("new"), own.join("in-use"))).unwrap();
    (Embedded::serve(&own.join("postgres")).await.unwrap(), lock)
}
