//! Requests through `gh api` and `glab api`, which hold the owner's login.

use std::{ffi::OsStr, io};

use async_trait::async_trait;
use longarm_machine::{
    environment::{self, Environment},
    process::{Launch, Reader},
};
use longarm_protocol::{Code, Result, budget, refuse};
use reqwest::{
    StatusCode,
    header::{HeaderMap, HeaderName},
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use url::Url;

use super::{Content, Reply, Request, Transport};
use crate::{
    address::{authority, site_of},
    program::{self, Finished},
};

const HEADERS_LIMIT: u64 = 64 << 10;
const SIGNED_OUT: i32 = 4;

/// Without it, a recent `gh` refuses to print a log that has colours. An older one does not know it.
const ALLOW_COLOURS: &str = "--allow-escape-sequences";

/// Variables that would change what is printed, print a login, or choose another repository.
const DISTURBING: &str = "DEBUG GH_DEBUG GLAB_DEBUG GLAB_DEBUG_HTTP GH_FORCE_TTY CLICOLOR_FORCE GH_REPO GITLAB_REPO \
    GLAB_ENABLE_CI_AUTOLOGIN";

/// What differs between `gh` and `glab`. White space separates the variables of a list.
pub struct Tool {
    name: &'static str,
    public_host: &'static str,
    /// The first one that is set counts.
    host_variables: &'static str,
    /// Meant for the host that `host_variables` name, but the program would apply them to any.
    login_variables: &'static str,
    /// Those of `login_variables` that the program applies to the public host, whichever host is named.
    public_login_variables: &'static str,
    unattended: &'static [(&'static str, &'static str)],
    log_flag: Option<&'static str>,
}

pub static GH: Tool = Tool {
    name: "gh",
    public_host: "github.com",
    host_variables: "GH_HOST",
    login_variables: "GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN",
    public_login_variables: "GH_TOKEN GITHUB_TOKEN",
    unattended: &[("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "false")],
    log_flag: Some(ALLOW_COLOURS),
};

pub static GLAB: Tool = Tool {
    name: "glab",
    public_host: "gitlab.com",
    host_variables: "GITLAB_HOST GITLAB_URI GL_HOST",
    login_variables: "GITLAB_TOKEN GITLAB_ACCESS_TOKEN OAUTH_TOKEN CI_JOB_TOKEN JOB_TOKEN GITLAB_API_HOST \
        GITLAB_SUBFOLDER",
    public_login_variables: "",
    unattended: &[("GLAB_NO_PROMPT", "1"), ("GLAB_CHECK_UPDATE", "false"), ("GLAB_SEND_TELEMETRY", "false")],
    log_flag: None,
};

impl Tool {
    /// The site that the owner's environment makes the program's default.
    pub fn named_site(&self, environment: &Environment) -> Option<Url> {
        let mut values =
            self.host_variables.split_whitespace().filter_map(|it| environment.get(OsStr::new(it)));
        site_of(values.find(|value| !value.is_empty())?.to_str()?)
    }

    fn environment_for(&self, host: &str, mut environment: Environment) -> Environment {
        let named = self.named_site(&environment);
        let is_default = host == named.as_ref().map_or(self.public_host, authority);
        let lists =
            |list: &str, name: &OsStr| list.split_whitespace().any(|it| name.eq_ignore_ascii_case(it));
        environment.retain(|name, _| {
            if lists(self.login_variables, name) || lists(self.host_variables, name) {
                is_default || (host == self.public_host && lists(self.public_login_variables, name))
            } else {
                !lists(DISTURBING, name)
            }
        });
        // Not by `--hostname`, which refuses a port. The owner's own value can also hold a scheme.
        if !is_default || named.is_none() {
            environment.extend(self.host_variables.split_whitespace().map(|name| (name.into(), host.into())));
        }
        let unattended = self.unattended.iter().chain(&[("NO_COLOR", "1")]);
        environment.extend(unattended.map(|(name, value)| (name.into(), value.into())));
        environment
    }
}

pub struct Cli {
    tool: &'static Tool,
    host: String,
    launch: Launch,
}

impl Cli {
    /// Gives `None` if the program is not installed.
    pub fn find(tool: &'static Tool, site: &Url) -> Option<Self> {
        let (program, host) = (environment::find_program(tool.name)?, authority(site));
        let launch = program::launch(&program, tool.environment_for(host, environment::inherited()));
        Some(Self { tool, host: host.into(), launch })
    }

    /// What a command that reads the program's settings prints.
    pub async fn answer(&self, arguments: &[&str]) -> Option<String> {
        program::answer(self.launch.clone().args(arguments)).await
    }

    async fn run(&self, request: &Request<'_>, flag: Option<&str>) -> Result<Finished<Option<Reply>>> {
        let mut launch = self.launch.clone().args(["api", "--include", "--method", request.method.as_str()]);
        if request.body.is_some() {
            launch = launch.args(["--header", "Content-Type: application/json", "--input", "-"]);
        }
        let launch = launch.args(flag).args(["--", request.path]);
        let input = request.body.as_deref().unwrap_or_default().as_bytes();
        let finished = program::run(&launch, input, |printed| read_reply(printed, request.expects)).await;
        finished
            .map_err(|error| Code::Unavailable.because(format!("`{} api` failed: {error}.", self.tool.name)))
    }
}

#[async_trait]
impl Transport for Cli {
    async fn send(&self, request: &Request<'_>) -> Result<Reply> {
        let flag = self.tool.log_flag.filter(|_| request.expects == Content::Log);
        let mut finished = self.run(request, flag).await?;
        if flag.is_some() && finished.complaint.contains("unknown flag") {
            finished = self.run(request, None).await?;
        }
        let (name, host) = (self.tool.name, &self.host);
        match finished.output {
            // Otherwise the connection broke in the middle of the answer.
            Some(reply) if finished.code == Some(0) || !reply.status.is_success() => Ok(reply),
            _ if finished.code == Some(SIGNED_OUT) => {
                refuse!(NotAllowed, "`{name}` is not signed in to {host}. {}", self.how_to_sign_in())
            }
            _ => {
                let said = finished.complaint.split_whitespace().collect::<Vec<_>>().join(" ");
                refuse!(
                    Unavailable,
                    "`{name}` got no answer from {host}: {} Check the network and `{name} auth status`.",
                    budget::brief(&said, 800)
                )
            }
        }
    }

    fn how_to_sign_in(&self) -> String {
        format!("Run `{} auth login --hostname {}` on that computer.", self.tool.name, self.host)
    }
}

/// Reads what `--include` prints: the status line, the headers, an empty line and the body.
async fn read_reply(printed: Reader, content: Content) -> io::Result<Option<Reply>> {
    let mut printed = BufReader::new(printed);
    let (mut status, mut headers) = (None, HeaderMap::new());
    let mut lines = (&mut printed).take(HEADERS_LIMIT).split(b'\n');
    while let Some(line) = lines.next_segment().await? {
        let line = String::from_utf8_lossy(&line);
        if status.is_none() {
            status =
                line.strip_prefix("HTTP/").and_then(|it| it.split(' ').nth(1)?.parse::<StatusCode>().ok());
            continue;
        }
        let Some((name, value)) = line.split_once(':') else { break };
        if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.trim().parse()) {
            headers.insert(name, value);
        }
    }
    let body = content.read(printed).await?;
    Ok(status.map(|status| Reply { status, headers, body }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_in_the_environment_goes_only_to_the_host_that_it_is_for() {
        for (tool, token, named, host, is_passed) in [
            (&GH, "GH_TOKEN", "", "github.com", true),
            (&GH, "GH_TOKEN", "work.test", "github.com", true),
            (&GH, "GH_TOKEN", "", "other.ghe.com", false),
            (&GH, "GH_ENTERPRISE_TOKEN", "work.test", "work.test", true),
            (&GH, "GH_ENTERPRISE_TOKEN", "work.test", "other.test", false),
            (&GH, "GH_ENTERPRISE_TOKEN", "", "other.test", false),
            (&GLAB, "GITLAB_TOKEN", "", "gitlab.com", true),
            (&GLAB, "GITLAB_TOKEN", "", "other.test", false),
            (&GLAB, "GITLAB_TOKEN", "https://work.test/", "work.test", true),
            (&GLAB, "GITLAB_TOKEN", "work.test", "work.test:8443", false),
            (&GLAB, "GITLAB_TOKEN", "work.test", "gitlab.com", false),
        ] {
            let host_variable = tool.host_variables.split(' ').next_back().unwrap();
            let owners =
                Environment::from([(token.into(), "t".into()), (host_variable.into(), named.into())]);
            let given = tool.environment_for(host, owners);
            assert_eq!(given.contains_key(OsStr::new(token)), is_passed, "{token} of {named:?} to {host}");
            assert_eq!(authority(&tool.named_site(&given).unwrap()), host);
        }
    }
}
