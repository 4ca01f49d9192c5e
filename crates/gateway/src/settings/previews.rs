//! Where previews are served.

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Previews")]
pub struct Previews {
    /// A domain whose subdomains all lead here; each preview gets one
    #[arg(long, env = "LONGARM_PREVIEW_DOMAIN", value_name = "DOMAIN", value_parser = domain)]
    pub preview_domain: Option<String>,
    /// Without a domain: further ports of the public host, each for one preview at a time [default: any free ones, with no proxy]
    #[arg(long, env = "LONGARM_PREVIEW_PORTS", value_name = "PORT", value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub preview_ports: Vec<u16>,
}

fn domain(text: &str) -> Result<String, &'static str> {
    match url::Host::parse(text.trim_start_matches("*.")) {
        Ok(url::Host::Domain(domain)) if longarm_protocol::is_plain_host(&domain) => Ok(domain),
        _ => Err("give a domain alone, such as previews.example.net"),
    }
}
