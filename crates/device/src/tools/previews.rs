//! `preview_open` and `preview_screenshot`, and allowing a host from a preview's page.

use std::collections::BTreeSet;

use longarm_machine::{
    browser::{self, View},
    sandbox::{Confinement, Role},
};
use longarm_protocol::{
    Code, Permission, Result, is_loopback, is_plain_host, refuse,
    tools::{PreviewAllowHost, PreviewOpen, PreviewScreenshot, RunningServer, Screenshot},
    usual_host,
};
use tokio::sync::Semaphore;
use url::{Position, Url};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::{
    approvals::{Approvals, Place},
    blocking::blocking,
    device::Device,
    lines::Line,
    policy::Workspace,
    sandbox,
};

const USUAL_WIDTH: u32 = 1280;
const WIDTHS: std::ops::RangeInclusive<u32> = 200..=3840;

static BROWSERS: Semaphore = Semaphore::const_new(2);

impl AnswerQuery for PreviewOpen {
    async fn answer(self, query: &mut Query<'_>) -> Result<RunningServer> {
        let (device, workspace) = (&query.services.device, query.workspace()?);
        let (port, place) =
            (device.servers.find(&workspace.path, self.port).await?.port(), place_of(device, workspace));
        Ok(RunningServer {
            port,
            project: place.project.clone(),
            hosts: allowed_hosts(device, workspace, place).await,
        })
    }
}

impl AnswerQuery for PreviewScreenshot {
    async fn answer(self, query: &mut Query<'_>) -> Result<Screenshot> {
        let (device, workspace) = (&query.services.device, query.workspace()?);
        let (server, width) =
            (device.servers.find(&workspace.path, self.port).await?, self.width.unwrap_or(USUAL_WIDTH));
        if !WIDTHS.contains(&width) {
            refuse!(InvalidArgument, "width must be from {} to {}.", WIDTHS.start(), WIDTHS.end());
        }
        let view =
            View { url: address(server.port(), self.path.as_deref())?, width, is_full_page: self.full_page };
        let (program, hosts) =
            (browser::find()?, allowed_hosts(device, workspace, place_of(device, workspace)).await);

        let _turn = BROWSERS.acquire().await;
        let (screenshot, image) = match &device.sandbox {
            None => browser::look(&browser::unconfined(&program, &workspace.path, &hosts), &view).await?,
            Some(sandbox) => {
                let mut confinement =
                    sandbox::confinement(&device.policy.rules(), workspace, Confinement::no_asking())?;
                (confinement.terms.role, confinement.terms.read_only, confinement.hosts) =
                    (Role::Browser, true, hosts);
                confinement
                    .hosts
                    .extend((!server.is_sandboxed()).then(|| format!("localhost:{}", server.port())));
                let confining = sandbox.confine(browser::confined(&program, &workspace.path), confinement);
                let unstarted =
                    |error| Code::Unavailable.because(format!("The browser did not start: {error}."));
                let (launch, _session) = confining.await.map_err(unstarted)?;
                browser::look(&launch, &view).await?
            }
        };
        let picture = blocking(move || longarm_documents::fit("The screenshot", image)).await?;
        query.artifacts.add(picture.mime_type, picture.bytes)?;
        Ok(screenshot)
    }
}

impl RunTask for PreviewAllowHost {
    const IS_CHECKPOINTED: bool = false;

    /// It need not wait for the workspace's tasks.
    fn line(&self) -> Option<Line> {
        Some(Line::Scope(None))
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        if !is_plain_host(&self.host) || self.host.starts_with('*') {
            refuse!(InvalidArgument, "That is not the name of one host.");
        }
        let (home, place) = (task.job.device.home.clone(), place_of(&task.job.device, task.workspace()?));
        let permission = Permission::Host { host: usual_host(&self.host) };
        let saved = blocking(move || Approvals::edit(&home, |saved| saved.allow(&place, permission))).await;
        saved
            .map_err(|error| Code::Unavailable.because(format!("The computer could not save that: {error}.")))
    }
}

fn address(port: u16, path: Option<&str>) -> Result<String> {
    let server = Url::parse(&format!("http://localhost:{port}/")).expect("a valid address");
    // Servers print their own address in several forms.
    let is_its_own = |page: &Url| {
        page.scheme() == "http" && is_loopback(page) && page.port_or_known_default() == Some(port)
    };
    let page = server.join(path.unwrap_or_default()).ok().filter(is_its_own);
    let page = page.and_then(|page| server.join(&format!(".{}", &page[Position::BeforePath..])).ok());
    page.map(Into::into)
        .ok_or_else(|| Code::InvalidArgument.because("path must be on that server, such as /about."))
}

fn place_of(device: &Device, workspace: &Workspace) -> Place {
    let project = device.policy.rules().project_of(workspace);
    Place { workspace: workspace.path.display().to_string(), project: project.display().to_string() }
}

/// What the owner has granted, and what a person has allowed for always.
async fn allowed_hosts(device: &Device, workspace: &Workspace, place: Place) -> Vec<String> {
    let (home, grants) = (device.home.clone(), device.policy.rules().grants_for(workspace));
    let saved = blocking(move || Approvals::load(&home)).await.unwrap_or_default().hosts(&place);
    let hosts =
        grants.all_hosts().chain(saved).map(|host| usual_host(&host)).filter(|host| is_plain_host(host));
    Vec::from_iter(BTreeSet::from_iter(hosts))
}
