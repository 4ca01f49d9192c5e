use flate2::{Compression, write::GzEncoder};
use longarm_postgres::Release;
use sha2::{Digest, Sha256};

/// Serves an archive laid out like the real ones.
async fn published() -> Release {
    let script = b"#!/bin/sh\necho unpacked\n";
    let mut header = tar::Header::new_gnu();
    header.set_size(script.len() as u64);
    header.set_mode(0o755);
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.append_data(&mut header, "postgresql-18/bin/postgres", &script[..]).unwrap();
    let archive = archive.into_inner().unwrap().finish().unwrap();

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/release.tar.gz", listener.local_addr().unwrap());
    let sha256 = hex::encode(Sha256::digest(&archive));
    let router = axum::Router::new().route("/release.tar.gz", axum::routing::get(async move || archive));
    tokio::spawn(axum::serve(listener, router).into_future());
    Release { major: 18, name: "postgresql-18".into(), url, sha256 }
}

#[tokio::test]
async fn a_release_is_downloaded_once() {
    let downloads = tempfile::tempdir().unwrap();
    let mut release = published().await;
    let bin = release.install(downloads.path()).await.unwrap();
    assert_eq!(
        std::process::Command::new("sh").arg(bin.join("postgres")).output().unwrap().stdout,
        b"unpacked\n"
    );
    assert!(which::which(bin.join("postgres")).is_ok(), "it stays executable");

    release.url.push_str(".gone");
    assert_eq!(release.install(downloads.path()).await.unwrap(), bin);
}

#[tokio::test]
async fn a_wrong_checksum_installs_nothing() {
    let downloads = tempfile::tempdir().unwrap();
    let release = Release { sha256: "0".repeat(64), ..published().await };
    let error = release.install(downloads.path()).await.unwrap_err();
    assert!(error.to_string().contains("wrong checksum"), "{error}");
    assert_eq!(downloads.path().read_dir().unwrap().count(), 0);
}
