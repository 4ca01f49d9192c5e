//! Hosts as a person allows them: `example.com`, `*.example.com` or `example.com:8443`.

/// Both are in lower case, and name neither port 80 nor 443.
pub fn covers_host(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix("*.") {
        Some(domain) => host.strip_suffix(domain).is_some_and(|start| start.ends_with('.')),
        None => host == pattern,
    }
}

/// As [`covers_host`] takes it.
pub fn usual_host(pattern: &str) -> String {
    pattern.trim_end_matches(":443").trim_end_matches(":80").to_lowercase()
}

/// Whether it can stand in a header or a command line as it is. An IPv6 address cannot.
pub fn is_plain_host(pattern: &str) -> bool {
    let name = pattern.strip_prefix("*.").unwrap_or(pattern);
    let (name, port) = name.split_once(':').unwrap_or((name, "0"));
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-.".contains(&byte);
    (1..254).contains(&name.len()) && name.bytes().all(is_plain) && port.parse::<u16>().is_ok()
}
