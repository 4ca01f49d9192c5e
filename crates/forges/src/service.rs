//! Which service runs on a remote's host.

use std::{
    collections::HashMap,
    sync::LazyLock,
    time::{Duration, Instant},
};

use longarm_machine::{environment, time_limit::within};
use parking_lot::Mutex;
use reqwest::Method;
use serde::Deserialize;
use url::Url;

use crate::{
    address::{Address, authority, joined, site_of},
    gitea_login::Saved,
    program,
    transport::{Cli, Content, GH, GLAB, Http, Reply, Request, Tool, Transport},
};

const PROBING: Duration = Duration::from_secs(5);

/// A host that was not recognised may have been down, or the owner may sign in meanwhile.
const UNKNOWN_FOR: Duration = Duration::from_secs(30);

type Recognised = (Option<Service>, Instant);

static RECOGNISED: LazyLock<Mutex<HashMap<String, Recognised>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    GitLab,
    /// Forgejo too.
    Gitea,
    Bitbucket,
}

#[derive(Clone)]
pub struct Service {
    pub kind: Kind,
    /// The root of its web pages, with its sub-path where that is known.
    pub site: Url,
}

impl Service {
    pub async fn of(address: &Address) -> Option<Self> {
        if let Some(known) = public(address).map(Some).or_else(|| remembered(address)) {
            return known;
        }
        let service = recognise(address).await;
        RECOGNISED.lock().insert(cache_key(address), (service.clone(), Instant::now()));
        service
    }

    /// As far as can be told without asking anyone.
    pub fn guess(address: &Address) -> Option<Self> {
        let named_after = [
            ("github", Kind::GitHub),
            ("gitlab", Kind::GitLab),
            ("gitea", Kind::Gitea),
            ("forgejo", Kind::Gitea),
        ];
        public(address).or_else(|| remembered(address).flatten()).or_else(|| {
            let (_, kind) = named_after.into_iter().find(|(name, _)| address.host().contains(name))?;
            Some(Self { kind, site: address.site.clone() })
        })
    }

    /// The address's segments after the service's sub-path.
    pub fn path_of<'a>(&self, address: &'a Address) -> &'a [String] {
        let sub_path = self.site.path().split('/').filter(|it| !it.is_empty()).map(String::from);
        let rest = address.segments.strip_prefix(&*Vec::from_iter(sub_path));
        rest.filter(|_| !address.site_is_guessed).unwrap_or(&address.segments)
    }
}

fn cache_key(address: &Address) -> String {
    format!("{} {}", address.site_is_guessed, address.site_with_sub_path())
}

fn remembered(address: &Address) -> Option<Option<Service>> {
    let (service, at) = RECOGNISED.lock().get(&cache_key(address))?.clone();
    (service.is_some() || at.elapsed() < UNKNOWN_FOR).then_some(service)
}

fn public(address: &Address) -> Option<Service> {
    let kind = match address.host() {
        "github.com" => Kind::GitHub,
        host if host.ends_with(".ghe.com") => Kind::GitHub,
        "gitlab.com" => Kind::GitLab,
        "codeberg.org" | "gitea.com" => Kind::Gitea,
        "bitbucket.org" => Kind::Bitbucket,
        _ => return None,
    };
    Some(Service { kind, site: site_of(address.host())? })
}

async fn recognise(address: &Address) -> Option<Service> {
    let address = &behind_ssh_alias(address).await.unwrap_or_else(|| address.clone());
    if let Some(service) = public(address) {
        return Some(service);
    }
    if let Some(saved) = Saved::all().await.into_iter().find(|saved| saved.serves(address)) {
        let site = if address.site_is_guessed { saved.site } else { address.site_with_sub_path() };
        return Some(Service { kind: Kind::Gitea, site });
    }
    let inherited = environment::inherited();
    let named = |tool: &Tool| tool.named_site(&inherited).filter(|site| address.is_on(site));
    if let Some(site) = named(&GH) {
        return Some(Service { kind: Kind::GitHub, site });
    }
    if let Some(site) = named(&GLAB) {
        return Some(gitlab_at(site).await);
    }
    match tokio::join!(known_to_gh(&address.site), known_to_glab(&address.site)) {
        (None, None) => probe(address).await,
        (github, gitlab) => github.or(gitlab),
    }
}

/// People with several accounts give one host several names in their SSH settings.
async fn behind_ssh_alias(address: &Address) -> Option<Address> {
    let ssh = address.site_is_guessed.then(|| environment::find_program("ssh"))??;
    let launch = program::launch(&ssh, environment::inherited()).args(["-G", "--", address.host()]);
    let settings = program::answer(launch).await?;
    let site = site_of(settings.lines().find_map(|line| line.strip_prefix("hostname "))?)?;
    let real = Address { site, ..address.clone() };
    // A full name that leads to a bare IP address or to a tunnel is still the name of the web pages.
    (public(&real).is_some() || !address.host().contains('.')).then_some(real)
}

async fn known_to_gh(site: &Url) -> Option<Service> {
    Cli::find(&GH, site)?.answer(&["auth", "token", "--hostname", authority(site)]).await?;
    Some(Service { kind: Kind::GitHub, site: site.clone() })
}

async fn known_to_glab(site: &Url) -> Option<Service> {
    let token = glab_setting(site, "token", authority(site)).await?;
    let is_for_any_host = glab_setting(site, "token", "any.invalid").await == Some(token);
    if is_for_any_host { None } else { Some(gitlab_at(site.clone()).await) }
}

/// An address does not show where GitLab's sub-path ends and its groups begin.
async fn gitlab_at(mut site: Url) -> Service {
    let setting = |name| glab_setting(&site, name, authority(&site));
    let (subfolder, api_host) = tokio::join!(setting("subfolder"), setting("api_host"));
    if let Some(sub_path) = subfolder.or_else(|| Some(site_of(&api_host?)?.path().into())) {
        site.set_path(&sub_path);
    }
    Service { kind: Kind::GitLab, site }
}

async fn glab_setting(site: &Url, name: &str, host: &str) -> Option<String> {
    Cli::find(&GLAB, site)?.answer(&["config", "get", name, "--host", host]).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VersionAnswer {
    version: Option<String>,
    message: String,
}

/// Asks the host itself, without any login.
async fn probe(address: &Address) -> Option<Service> {
    let anonymous = Http::new(address.site.clone(), None).ok()?;
    let get = async |path: &str| {
        let request = Request { method: Method::GET, path, body: None, expects: Content::Json };
        within(PROBING, anonymous.send(&request)).await.ok()?.ok()
    };
    let version = joined(address.sub_path().iter().map(String::as_str).chain(["api", "v1", "version"]));
    let (gitea, github, gitlab) = tokio::join!(get(&version), get("api/v3/meta"), get("api/v4/version"));
    let has_header = |reply: Option<Reply>, name| reply.is_some_and(|reply| reply.header(name).is_some());
    let answer: VersionAnswer =
        gitea.and_then(|it| serde_json::from_slice(&it.body).ok()).unwrap_or_default();
    let (kind, site) = if answer.version.is_some() || answer.message.starts_with("Only signed in user") {
        (Kind::Gitea, address.site_with_sub_path())
    } else if has_header(github, "x-github-request-id") {
        (Kind::GitHub, address.site.clone())
    } else if has_header(gitlab, "x-gitlab-meta") {
        (Kind::GitLab, address.site.clone())
    } else {
        return None;
    };
    Some(Service { kind, site })
}
