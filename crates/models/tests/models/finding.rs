use longarm_models::{Address, DownloadState, Kind, Registry};
use longarm_protocol::Code;
use longarm_testkit::model_servers::{CHAT, ModelServer, VISION};

use crate::{assert_refused, client, fleet};

#[test]
fn addresses_are_read_as_people_copy_them() {
    for text in
        ["localhost:1234", " http://localhost:1234/ ", "http://localhost:1234/v1/", "localhost:1234/api/v1"]
    {
        assert_eq!(Address::parse(text).unwrap().base(), "http://localhost:1234");
    }
    for text in ["", "ftp://localhost", "http://me:secret@localhost", "two words"] {
        assert_refused(Address::parse(text), Code::InvalidArgument, "address");
    }
}

#[tokio::test]
async fn servers_are_told_apart_by_shape_and_models_by_name() {
    let (lm_studio, ollama) = (ModelServer::lm_studio(), ModelServer::ollama());
    let fleet = fleet(&[&lm_studio, &ollama]);
    assert_eq!(fleet.find("ACME/Vision").await.unwrap().name, VISION);
    assert_refused(fleet.find(CHAT).await, Code::InvalidArgument, "Several models");
    let listed = fleet.find(&ollama.url().replace("http://", "acme/chat@")).await.unwrap();
    assert_eq!(listed.server.kind(), Some(Kind::Ollama));
    assert_refused(fleet.find("acme/giant:cloud").await, Code::NotFound, VISION);

    let elsewhere = Address::parse(&format!("{}/other", lm_studio.url())).unwrap();
    assert_refused(
        Registry::default().fleet(&[elsewhere], false).find(CHAT).await,
        Code::Unavailable,
        "is not LM Studio",
    );
    assert_refused(self::fleet(&[&ollama]).at(&lm_studio.url()), Code::NotFound, "model-server add");
}

#[tokio::test]
async fn a_stopped_server_and_a_missing_key_are_named() {
    let double = ModelServer::lm_studio();
    double.engine().api_key = Some("sesame".into());
    assert_refused(client(&double).models().await, Code::Unavailable, "--api-key-stdin");
    let address = Address { api_key: Some("sesame".into()), ..Address::parse(&double.url()).unwrap() };
    let fleet = Registry::default().fleet(&[address], false);
    fleet.find(CHAT).await.unwrap();
    double.stop().await;
    assert_refused(
        fleet.find(CHAT).await,
        Code::Unavailable,
        &format!("LM Studio at {} is not running", double.url()),
    );
}

#[tokio::test]
async fn an_ollama_pull_adds_up_its_layers_and_fails_on_an_error_line() {
    let double = ModelServer::ollama();
    let (server, mut steps) = (client(&double), Vec::new());
    server
        .download("new", None, &mut |download| steps.push(download.downloaded_bytes.unwrap()))
        .await
        .unwrap();
    assert_eq!(steps, [400, 900, 1000, 1000]);
    assert_refused(server.download("broken", None, &mut |_| {}).await, Code::ModelFailed, "does not exist");
    let states: Vec<_> =
        server.downloads().await.unwrap().into_values().map(|download| download.state).collect();
    assert_eq!(states, [DownloadState::Stopped, DownloadState::Completed]);
}
