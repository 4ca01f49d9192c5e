//! What an operator can set.

mod monitoring;
mod notifications;
mod oidc;
mod previews;

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use longarm_protocol::frames::DeviceLimits;
pub use monitoring::Monitoring;
pub use notifications::Notifications;
use oidc::Oidc;
pub use previews::Previews;
use url::Url;

const DEVICE: DeviceLimits = DeviceLimits::DEFAULT;

#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// The address to listen on
    #[arg(long, env = "LONGARM_LISTEN", default_value = "127.0.0.1:8750", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// The address that people and hosts use [default: http:// and the listen address]
    #[arg(long, env = "LONGARM_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    pub public_url: Option<Url>,
    /// The NATS server that replicas share; one gateway needs none
    #[arg(long, env = "LONGARM_NATS_URL", value_name = "URL", hide_env_values = true)]
    pub nats_url: Option<String>,
    /// A web origin, besides our own, whose pages may call /mcp
    #[arg(long, env = "LONGARM_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    pub allow_origin: Vec<Url>,
    /// A private or plain-HTTP host that the gateway may fetch from and notify
    #[arg(long, env = "LONGARM_ALLOW_PRIVATE_HOST", value_name = "HOST[:PORT]", value_delimiter = ',')]
    pub allow_private_host: Vec<String>,
    /// The addresses or ranges of proxies whose X-Forwarded-For is believed
    #[arg(long, env = "LONGARM_TRUSTED_PROXIES", value_name = "ADDRESS", value_delimiter = ',')]
    #[arg(value_parser = proxy)]
    pub trusted_proxies: Vec<IpNet>,
    #[command(flatten)]
    pub(crate) oidc: Oidc,
    #[command(flatten)]
    pub(crate) previews: Previews,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub(crate) notifications: Notifications,
    #[command(flatten)]
    pub monitoring: Monitoring,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Calls a second for each account; 0 is unlimited
    #[arg(long, env = "LONGARM_RATE_LIMIT", default_value_t = 200, value_name = "CALLS_PER_SECOND")]
    pub rate_limit: u32,
    /// The largest HTTP request body
    #[arg(long, env = "LONGARM_MAX_BODY_BYTES", default_value_t = 8 << 20, value_name = "BYTES")]
    #[arg(value_parser = size(1024, 24 << 20))]
    pub max_body_bytes: usize,
    /// The largest message or file content
    #[arg(long, env = "LONGARM_MAX_MESSAGE_BYTES", default_value_t = 4 << 20, value_name = "BYTES")]
    pub max_message_bytes: usize,
    /// The largest file that a host may hand to a call
    #[arg(long, env = "LONGARM_MAX_UPLOAD_BYTES", default_value_t = 512 << 20, value_name = "BYTES")]
    pub max_upload_bytes: u64,
    /// Output stored for a task; past it, the start and the end are kept
    #[arg(long, env = "LONGARM_MAX_OUTPUT_BYTES", default_value_t = DEVICE.output_bytes, value_name = "BYTES")]
    #[arg(value_parser = size(1024, 1 << 30))]
    pub max_output_bytes: usize,
    /// Unfinished tasks for each device
    #[arg(long, env = "LONGARM_MAX_OPEN_TASKS", default_value_t = 1000, value_name = "COUNT")]
    pub max_open_tasks: u32,
    /// Schedules for each account
    #[arg(long, env = "LONGARM_MAX_SCHEDULES", default_value_t = 100, value_name = "COUNT")]
    pub max_schedules: u32,
    /// Live agent processes on each device
    #[arg(long, env = "LONGARM_MAX_LIVE_AGENTS", default_value_t = DEVICE.live_agents, value_name = "COUNT")]
    #[arg(value_parser = size(1, 4096))]
    pub max_live_agents: usize,
    /// The longest that a call may wait for its task
    #[arg(long, env = "LONGARM_MAX_WAIT_SECONDS", default_value_t = 50, value_name = "SECONDS")]
    pub max_wait_seconds: u32,
    /// How long a task may wait to start
    #[arg(long, env = "LONGARM_QUEUE_SECONDS", default_value_t = 3600, value_name = "SECONDS")]
    pub queue_seconds: u32,
    /// How long an approval waits before it counts as denied
    #[arg(long, env = "LONGARM_APPROVAL_SECONDS", default_value_t = DEVICE.approval_seconds, value_name = "SECONDS")]
    pub approval_seconds: u64,
    /// How long an idle agent's process stays before it is put to sleep
    #[arg(long, env = "LONGARM_AGENT_IDLE_SECONDS", default_value_t = DEVICE.agent_idle_seconds, value_name = "SECONDS")]
    pub agent_idle_seconds: u64,
    /// How long finished tasks and their output are kept
    #[arg(long, env = "LONGARM_KEEP_TASKS_DAYS", default_value_t = 30, value_name = "DAYS")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub keep_tasks_days: u16,
    /// How long audit records are kept
    #[arg(long, env = "LONGARM_KEEP_AUDIT_DAYS", default_value_t = 180, value_name = "DAYS")]
    pub keep_audit_days: u16,
}

impl Limits {
    pub(crate) fn for_ledger(&self) -> longarm_ledger::tasks::Limits {
        let for_devices = DeviceLimits {
            output_bytes: self.max_output_bytes,
            live_agents: self.max_live_agents,
            agent_idle_seconds: self.agent_idle_seconds,
            approval_seconds: self.approval_seconds,
        };
        longarm_ledger::tasks::Limits {
            max_open_tasks: self.max_open_tasks,
            queue_seconds: self.queue_seconds,
            for_devices,
        }
    }

    pub(crate) fn for_calls(&self) -> longarm_calls::Limits {
        let Self { rate_limit, max_message_bytes, max_upload_bytes, max_wait_seconds, .. } = *self;
        longarm_calls::Limits {
            calls_a_second: rate_limit,
            max_message_bytes,
            max_schedules: self.max_schedules,
            max_upload_bytes,
            max_wait_seconds,
        }
    }
}

fn size(least: u64, most: u64) -> clap::builder::RangedU64ValueParser<usize> {
    clap::builder::RangedU64ValueParser::new().range(least..=most)
}

fn public_url(text: &str) -> Result<Url, &'static str> {
    let is_origin = |url: &Url| url.as_str() == format!("{}/", url.origin().ascii_serialization());
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_origin(url));
    url.ok_or("give a scheme and host with no path, such as https://longarm.example.com")
}

/// Parses one entry of `--trusted-proxies`.
fn proxy(text: &str) -> Result<IpNet, &'static str> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "give an address or a range, such as 127.0.0.1 or 10.0.0.0/8")
}
