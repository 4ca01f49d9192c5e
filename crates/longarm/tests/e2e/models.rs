//! Local models, against the LM Studio double.

mod admin;
mod lone_tag;
mod sessions;
mod suite;

use longarm_testkit::model_servers::{CHAT, EMBEDDING, ModelServer};
use suite::Suite;

#[tokio::test]
async fn lm_studio_holds_a_conversation() {
    let double = ModelServer::lm_studio();
    let mut suite = Suite::start(&double.url(), CHAT).await;
    suite.converse().await;
    suite.reload().await;
    suite::embeddings(&suite.stack, EMBEDDING).await;
    assert_eq!(double.engine().loaded.iter().filter(|loaded| loaded.key == CHAT).count(), 1);
}
