//! The size of the `files` and `images` that go with a message.

use anyhow::{Result, ensure};
use longarm_testkit::harness::png_of;
use serde_json::json;

use super::{
    MB,
    rig::{QUICK, Rig, TURN, WORK, completed, refused},
    up_to,
};

pub async fn text(rig: &mut Rig) -> Result<()> {
    let turn = json!({ "message": "[[append ran x]][[attachments]]", "files": ["text"] });
    for size in up_to(2 * MB) {
        rig.restart().await;
        rig.device.write("text", "x".repeat(size));
        let task = rig.timed(&format!("{size} bytes, said back"), WORK, rig.turn(turn.clone())).await?;
        completed(&task)?;
        let said = rig.output(task).await;
        ensure!(
            said.split(|letter| letter != 'x').any(|run| run.len() == size),
            "the agent got another text"
        );
    }
    rig.restart().await;
    rig.device.write("text", "x".repeat(2 * MB + 1));
    refused(
        &rig.timed("one byte more is refused", QUICK, rig.turn(turn)).await?["error"],
        "too_large",
        "2 MB",
    )?;
    rig.has_run(3).await
}

pub async fn image(rig: &mut Rig) -> Result<()> {
    let turn = |images| json!({ "message": TURN, "images": vec!["image"; images] });
    for size in up_to(20 * MB) {
        rig.restart().await;
        rig.device.write("image", png_of(size));
        completed(&rig.timed(&format!("{size} bytes"), WORK, rig.turn(turn(1))).await?)?;
    }
    rig.restart().await;
    completed(&rig.timed("five of them, which is 100 MB in all", WORK, rig.turn(turn(5))).await?)?;
    rig.restart().await;
    refused(&rig.timed("six are refused", QUICK, rig.turn(turn(6))).await?["error"], "too_large", "100 MB")?;
    rig.restart().await;
    rig.device.write("image", png_of(20 * MB + 1));
    let result = rig.timed("one byte more in one image is refused", QUICK, rig.turn(turn(1))).await?;
    refused(&result["error"], "too_large", "20 MB")?;
    rig.has_run(4).await
}
