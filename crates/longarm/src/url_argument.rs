//! Reads the URLs on the command line. By itself, `localhost:8750` passes for one whose scheme is `localhost`.

use url::Url;

pub fn with_scheme(text: &str) -> Result<Url, String> {
    if !text.contains("://") {
        return Err("start it with its scheme, https:// or http://".into());
    }
    Url::parse(text).map_err(|error| error.to_string())
}

pub fn http(text: &str) -> Result<Url, String> {
    let url = with_scheme(text)?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err("its scheme must be https:// or http://".into()),
    }
}
