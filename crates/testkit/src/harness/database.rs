//! A database for each test, on one PostgreSQL server that the test process starts.

use longarm_postgres::Embedded;
use rustix::process::{Pid, getuid, test_kill_process};
use sqlx::{AssertSqlSafe, Connection, PgConnection, postgres::PgConnectOptions};
use tokio::sync::OnceCell;

use crate::proxy::Proxy;

#[derive(Clone)]
pub struct Database {
    pub url: String,
}

impl Database {
    pub async fn create() -> Self {
        static SERVER: OnceCell<Embedded> = OnceCell::const_new();
        let server = SERVER.get_or_init(start_server).await;
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        let mut connection = PgConnection::connect(server.url()).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut connection)
            .await
            .unwrap();
        Self { url: server.url_of(&name) }
    }

    /// The same database, reached through a proxy that can misbehave.
    pub async fn behind_proxy(self) -> (Self, Proxy) {
        let options: PgConnectOptions = self.url.parse().unwrap();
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

/// The server ends with this process. Its files are removed by the next run.
async fn start_server() -> Embedded {
    let runs = std::env::temp_dir().join(format!("longarm-test-databases-{}", getuid().as_raw()));
    for earlier in std::fs::read_dir(&runs).into_iter().flatten().flatten() {
        let pid = earlier
            .file_name()
            .to_str()
            .and_then(|name| name.split('-').next()?.parse().ok())
            .and_then(Pid::from_raw);
        if pid.is_some_and(|pid| test_kill_process(pid).is_err()) {
            let _ = std::fs::remove_dir_all(earlier.path());
        }
    }
    Embedded::serve(&runs.join(format!("{}-{}", std::process::id(), uuid::Uuid::new_v4().simple())))
        .await
        .unwrap()
}
