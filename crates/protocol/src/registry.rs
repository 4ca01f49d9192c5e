//! The public package registries. An install talks to several hosts of one, and a person is asked once for all.

#[derive(Debug, PartialEq, Eq)]
pub struct Registry {
    /// Saved approvals hold it, so it never changes.
    pub name: &'static str,
    pub hosts: &'static [&'static str],
}

static KNOWN: [Registry; 9] = [
    Registry { name: "PyPI", hosts: &["pypi.org", "files.pythonhosted.org"] },
    Registry { name: "npm", hosts: &["registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"] },
    Registry { name: "crates.io", hosts: &["index.crates.io", "static.crates.io", "crates.io"] },
    Registry { name: "Go", hosts: &["proxy.golang.org", "sum.golang.org"] },
    Registry {
        name: "Maven Central and Gradle",
        hosts: &[
            "repo.maven.apache.org",
            "repo1.maven.org",
            "plugins.gradle.org",
            "plugins-artifacts.gradle.org",
            "services.gradle.org",
        ],
    },
    Registry { name: "RubyGems", hosts: &["rubygems.org", "index.rubygems.org"] },
    Registry { name: "NuGet", hosts: &["api.nuget.org", "globalcdn.nuget.org"] },
    Registry { name: "Packagist", hosts: &["repo.packagist.org", "packagist.org"] },
    Registry { name: "conda", hosts: &["conda.anaconda.org", "repo.anaconda.com"] },
];

impl Registry {
    pub fn of(host: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|registry| registry.hosts.contains(&host))
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|registry| registry.name == name)
    }
}
