use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
    time::Duration,
};

use longarm_postgres::Embedded;
use rustix::process::{Pid, Signal, kill_process};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

fn private_folder() -> TempDir {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap()
}

async fn run(url: &str, sql: &'static str) -> sqlx::Result<()> {
    sqlx::raw_sql(sql).execute(&mut PgConnection::connect(url).await?).await.map(drop)
}

async fn ask(url: &str, sql: &'static str) -> sqlx::Result<String> {
    sqlx::query_scalar(sql).fetch_one(&mut PgConnection::connect(url).await?).await
}

async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), wait).await.expect("the condition never held");
}

fn server_pid(dir: &Path) -> Option<Pid> {
    Pid::from_raw(
        fs::read_to_string(dir.join("cluster/data/postmaster.pid")).ok()?.lines().next()?.parse().ok()?,
    )
}

#[tokio::test]
async fn it_is_private_durable_and_quiet_under_a_long_path() {
    let home = private_folder();
    let dir = home.path().join("état, \"très\" long ".repeat(8));
    let database = Embedded::serve(&dir).await.unwrap();
    let settings = "SELECT concat_ws('|', current_setting('fsync'), current_setting('listen_addresses'), current_setting('server_encoding'))";
    assert_eq!(ask(database.url(), settings).await.unwrap(), "on||UTF8");

    run(database.url(), "CREATE DATABASE other").await.unwrap();
    assert_eq!(ask(&database.url_of("other"), "SELECT current_database()::text").await.unwrap(), "other");

    run(database.url(), "SELECT 'a private prompt'::uuid").await.unwrap_err();
    let second = Embedded::serve(&dir).await.err().unwrap().to_string();
    assert!(second.starts_with("another gateway is already running") && !second.contains('\n'), "{second}");

    database.stop().await;
    assert_eq!(server_pid(&dir), None);
    let log = fs::read_to_string(dir.join("postgres.log")).unwrap();
    assert!(log.contains("database system is shut down") && !log.contains("private prompt"), "{log}");
}

#[tokio::test]
async fn a_server_that_dies_comes_back_with_its_data() {
    let home = private_folder();
    let dir = home.path().join("Application Support");
    let database = Embedded::serve(&dir).await.unwrap();
    run(database.url(), "CREATE TABLE notes AS SELECT '長い腕' AS note").await.unwrap();
    let first = server_pid(&dir).unwrap();
    kill_process(first, Signal::KILL).unwrap();
    eventually(async || server_pid(&dir) != Some(first)).await;
    eventually(async || {
        ask(database.url(), "SELECT note FROM notes").await.is_ok_and(|note| note == "長い腕")
    })
    .await;
    database.stop().await;
}

#[tokio::test]
async fn visitors_may_race_each_other_and_a_starting_gateway() {
    let home = private_folder();
    let first = Embedded::visit(home.path()).await.unwrap();
    run(first.url(), "CREATE TABLE visits ()").await.unwrap();

    let visit = async |dir: std::path::PathBuf| {
        let database = Embedded::visit(&dir).await.unwrap();
        run(database.url(), "INSERT INTO visits DEFAULT VALUES").await.unwrap();
        database.stop().await;
    };
    let visitors: tokio::task::JoinSet<_> = (0..4).map(|_| visit(home.path().to_owned())).collect();
    let (gateway, ()) = tokio::join!(Embedded::serve(home.path()), first.stop());
    let gateway = gateway.unwrap();
    visitors.join_all().await;

    let server = server_pid(home.path());
    visit(home.path().to_owned()).await;
    assert_eq!(server_pid(home.path()), server, "a visitor leaves the gateway's server alone");
    assert_eq!(ask(gateway.url(), "SELECT count(*)::text FROM visits").await.unwrap(), "5");
    gateway.stop().await;
}

#[tokio::test]
#[ignore = "the process that another test kills"]
async fn owner() {
    let Some(dir) = std::env::var_os("OWNED_FOLDER") else { return };
    let database = Embedded::serve(dir.as_ref()).await.unwrap();
    run(database.url(), "CREATE TABLE IF NOT EXISTS starts (); INSERT INTO starts DEFAULT VALUES")
        .await
        .unwrap();
    eprintln!("serving");
    std::future::pending::<()>().await;
}

async fn serve_and_be_killed(dir: &Path) {
    let mut owner = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "lifecycle::owner", "--ignored", "--nocapture"])
        .env("OWNED_FOLDER", dir)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let said = BufReader::new(owner.stderr.take().unwrap()).lines().next_line().await.unwrap();
    assert_eq!(said.as_deref(), Some("serving"));
    owner.kill().await.unwrap();
}

#[tokio::test]
async fn it_ends_with_a_killed_owner_and_loses_nothing() {
    let home = private_folder();
    serve_and_be_killed(home.path()).await;
    serve_and_be_killed(home.path()).await;
    eventually(async || server_pid(home.path()).is_none()).await;

    // As after a power cut: the recorded id now belongs to a live process that is not PostgreSQL.
    fs::write(home.path().join("cluster/data/postmaster.pid"), format!("{}\n", std::process::id())).unwrap();
    let database = Embedded::serve(home.path()).await.unwrap();
    assert_eq!(ask(database.url(), "SELECT count(*)::text FROM starts").await.unwrap(), "2");
    database.stop().await;
}

#[tokio::test]
async fn data_of_a_version_that_is_not_installed_is_left_alone() {
    let home = private_folder();
    let data = home.path().join("cluster/data");
    fs::create_dir_all(&data).unwrap();
    fs::write(data.join("PG_VERSION"), "99\n").unwrap();
    let error = Embedded::serve(home.path()).await.err().unwrap().to_string();
    assert!(error.contains("PostgreSQL 99") && error.contains("install"), "{error}");
    assert_eq!(data.read_dir().unwrap().count(), 1);
}
