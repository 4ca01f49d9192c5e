//! The host and the repository that a git address names.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Position, Url};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Other names of the public services.
const ALSO_KNOWN_AS: [(&str, &str); 4] = [
    ("ssh.github.com", "github.com"),
    ("www.github.com", "github.com"),
    ("altssh.gitlab.com", "gitlab.com"),
    ("altssh.bitbucket.org", "bitbucket.org"),
];

/// It has no `Debug`, since it can hold a password.
#[derive(Clone)]
pub struct Address {
    /// The root of the host's web pages.
    pub site: Url,
    /// Set for SSH and git's own protocol, which tell neither the scheme nor the port of the web pages.
    pub site_is_guessed: bool,
    /// At least two, without `.git`.
    pub segments: Vec<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    /// The path as git would give it to a credential helper.
    pub git_path: String,
}

impl Address {
    /// Gives `None` for a local path, and for an address that names no owner and repository.
    pub fn parse(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text).ok()? } else { scp_like(text)? };
        let site_is_guessed = match url.scheme() {
            "http" | "https" => false,
            "ssh" | "git" | "git+ssh" | "ssh+git" => true,
            _ => return None,
        };
        let site = match site_is_guessed {
            true => site_of(url.host_str()?)?,
            false => site_of(&format!("{}://{}", url.scheme(), authority(&url)))?,
        };
        let path = url.path().trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let segments: Vec<_> = path.split('/').filter(|it| !it.is_empty()).map(decoded).collect();
        let login_part = |part: &str| (!site_is_guessed && !part.is_empty()).then(|| decoded(part));
        (segments.len() >= 2).then(|| Self {
            site,
            site_is_guessed,
            segments,
            user: login_part(url.username()),
            password: url.password().and_then(login_part),
            git_path: url.path().into(),
        })
    }

    pub fn host(&self) -> &str {
        self.site.host_str().unwrap_or_default()
    }

    /// Whether `site` is this address's host, and its port too where the address tells one.
    pub fn is_on(&self, site: &Url) -> bool {
        site.host() == self.site.host() && (self.site_is_guessed || site.port() == self.site.port())
    }

    /// The segments before the owner and the repository, for a service that has no subgroups.
    pub fn sub_path(&self) -> &[String] {
        &self.segments[..self.segments.len() - 2]
    }

    /// The site with [`Self::sub_path`].
    pub fn site_with_sub_path(&self) -> Url {
        let mut site = self.site.clone();
        site.set_path(&joined(self.sub_path()));
        site
    }

    /// `owner/repository`, escaped.
    pub fn owner_and_name(&self) -> String {
        joined(&self.segments[self.sub_path().len()..])
    }
}

/// `[user@]host:path`, which git takes for a local path if a slash comes before the colon.
fn scp_like(text: &str) -> Option<Url> {
    let colon = text.find("]:").map(|at| at + 1).or_else(|| text.find(':'))?;
    let (host, path) = (&text[..colon], &text[colon + 1..]);
    let is_drive = host.len() == 1;
    let names_a_helper = path.starts_with(':');
    if is_drive || names_a_helper || host.contains(['/', '\\']) {
        return None;
    }
    Url::parse(&format!("ssh://{host}/{}", joined(path.split('/')))).ok()
}

/// Reads a host as people write it in settings: with or without a scheme, a port and a path.
pub fn site_of(text: &str) -> Option<Url> {
    let scheme = if text.contains("://") { "" } else { "https://" };
    let mut site = Url::parse(&format!("{scheme}{text}")).ok()?;
    if let Some((_, usual)) = ALSO_KNOWN_AS.iter().find(|(other, _)| site.host_str() == Some(other)) {
        site.set_host(Some(usual)).ok()?;
    }
    site.set_username("").and(site.set_password(None)).ok()?;
    matches!(site.scheme(), "http" | "https").then_some(site)
}

/// The host, and the port unless it is the usual one.
pub fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// Makes any text one segment of a path or one value of a query, in which `gh` and `glab` find no placeholder.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn joined(segments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    segments.into_iter().map(|segment| escaped(segment.as_ref())).collect::<Vec<_>>().join("/")
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_address_gives_its_site_and_path() {
        for (text, site, path) in [
            ("https://github.com/acme/widgets.git", "https://github.com/", "acme widgets"),
            ("http://me:secret@Forge.test:3000/git/a/b/", "http://forge.test:3000/", "git a b"),
            ("ssh://git@Forge.test:2222/group/sub/b.git", "https://forge.test/", "group sub b"),
            ("ssh://git@ssh.github.com:443/a/b", "https://github.com/", "a b"),
            ("git@forge.test:a/b#1.git", "https://forge.test/", "a b#1"),
            ("forge.test:/1234/é.git", "https://forge.test/", "1234 é"),
            ("git@[::1]:a/b", "https://[::1]/", "a b"),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((address.site.as_str(), &*address.segments.join(" ")), (site, path), "{text}");
        }
    }

    #[test]
    fn local_paths_and_helpers_are_no_addresses() {
        for text in ["", "/a/b", "../a:b/c", "C:/a/b", r"C:\a\b", "file:///a/b", "ext::sh a/b", "host:b.git"]
        {
            assert!(Address::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn only_a_web_address_has_a_login() {
        let web = Address::parse("https://me%40home:p%2Fw@forge.test/a/b").unwrap();
        assert_eq!((web.user.as_deref(), web.password.as_deref()), (Some("me@home"), Some("p/w")));
        assert_eq!(Address::parse("git@forge.test:a/b").unwrap().user, None);
    }

    #[test]
    fn a_port_counts_where_the_address_tells_one() {
        let is_on = |address, site| Address::parse(address).unwrap().is_on(&site_of(site).unwrap());
        assert!(is_on("ssh://forge.test:22/a/b", "http://forge.test:3000"));
        assert!(is_on("http://forge.test:3000/a/b", "forge.test:3000"));
        assert!(!is_on("http://forge.test:3001/a/b", "forge.test:3000"));
        assert!(!is_on("forge.test.example:a/b", "forge.test"));
    }
}
