//! Starts each agent as a peer would be started, for `doctor`.

use std::{
    io::{self, Write},
    sync::Arc,
};

use futures_util::future::{OptionFuture, join_all};
use longarm_agents::{Agent, Opening};
use longarm_machine::{folder::real_path, sandbox::Sandbox};
use longarm_protocol::{Access, Code, Result};

use super::{host::Host, hosts::HostAsker};
use crate::{home::Home, options::Options, policy::Rules};

/// Opens a conversation with each in an empty folder, and sends nothing. Some agents notice a missing login
/// only at the first message.
pub async fn try_agents(home: &Home, options: &Options) -> Vec<(String, Result<()>)> {
    // The trial's private homes go with this folder.
    let scratch = tempfile::tempdir_in(home.path()).ok().filter(|_| !options.no_sandbox);
    let sandbox =
        OptionFuture::from(scratch.as_ref().map(|it| Sandbox::probe(it.path()))).await.and_then(Result::ok);
    let try_one = async |agent: &Agent| {
        let no_folder =
            |error| Code::Unavailable.because(format!("Cannot make a temporary folder: {error}."));
        let folder = tempfile::tempdir().map_err(no_folder)?;
        let (cwd, mut rules) = (real_path(folder.path()).map_err(no_folder)?, Rules::load(home));
        rules.config.folders.insert(cwd.clone(), Access::Ask);
        let workspace = rules.workspace(&cwd, Access::Ask)?;
        let host = Host { home, sandbox: sandbox.as_ref(), rules: Arc::new(rules) };
        let (asker, show) =
            (HostAsker::new(agent, Default::default()), |phase| drop(writeln!(io::stderr(), "{phase}")));
        let (runtime, restrictions) = host.start(agent, workspace, false, asker, show).await?;
        let conversation = runtime.open(Opening::new(&cwd)).await?;
        restrictions.provider.iter().try_for_each(|provider| conversation.check_provider(provider))?;
        conversation.close().await;
        restrictions.end().await;
        Ok(())
    };
    let agents = super::available(&Rules::load(home), options);
    join_all(agents.iter().map(async |agent| (agent.name.clone(), try_one(agent).await))).await
}
