//! A person's browser without scripts: it keeps cookies, follows the gateway's redirects and sends its forms.

use reqwest::{RequestBuilder, StatusCode, Url, header::HeaderMap, redirect};

use super::{PASSWORD, PATIENCE};

#[derive(Clone)]
pub struct Browser {
    origin: Url,
    http: reqwest::Client,
}

#[derive(Clone, Debug)]
pub struct Page {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub html: String,
}

impl Browser {
    pub fn new(gateway_url: &str) -> Self {
        let origin = Url::parse(gateway_url).unwrap();
        let ours = origin.origin();
        let within_site = redirect::Policy::custom(move |step| {
            if step.url().origin() == ours && step.previous().len() < 10 {
                step.follow()
            } else {
                step.stop()
            }
        });
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .pool_max_idle_per_host(0)
            .cookie_store(true)
            .user_agent("Test browser")
            .redirect(within_site)
            .timeout(PATIENCE);
        Self { origin, http: http.build().unwrap() }
    }

    /// Signed in to an account whose password is [`PASSWORD`].
    pub async fn signed_in(gateway_url: &str, account: &str) -> Self {
        let browser = Self::new(gateway_url);
        let page = browser.post("/sign-in", &[("username", account), ("password", PASSWORD)]).await;
        assert_ne!(page.url.path(), "/sign-in", "{}", page.html);
        browser
    }

    /// The `Set-Cookie` lines that signing in gives.
    pub async fn cookies_at_sign_in(gateway_url: &str, account: &str) -> Vec<String> {
        let request =
            Self::new(gateway_url).form("/sign-in", &[("username", account), ("password", PASSWORD)]);
        let http =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none());
        let answer = http.build().unwrap().execute(request.build().unwrap()).await.unwrap();
        answer.headers().get_all("set-cookie").iter().map(|line| line.to_str().unwrap().into()).collect()
    }

    /// `target` is a path or a whole URL.
    pub async fn get(&self, target: &str) -> Page {
        Page::of(self.request("GET", target)).await
    }

    pub async fn post(&self, target: &str, fields: &[(&str, &str)]) -> Page {
        Page::of(self.form(target, fields)).await
    }

    /// A form's request, for the test to add headers to and pass to [`Page::of`].
    pub fn form(&self, target: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        self.request("POST", target).form(fields)
    }

    pub fn request(&self, method: &str, target: &str) -> RequestBuilder {
        self.http.request(method.parse().unwrap(), self.origin.join(target).unwrap())
    }

    /// Sends the page's first form: its hidden fields and ticked boxes, and `fields` in place of any of that name.
    pub async fn submit(&self, page: &Page, fields: &[(&str, &str)]) -> Page {
        let form = page.html.split("<form").nth(1).unwrap_or_else(|| panic!("no form in {page:?}"));
        let mut tags = form.split("</form>").next().unwrap().split('<');
        let action = attribute(tags.next().unwrap(), "action").unwrap_or_else(|| page.url.to_string());
        let preset: Vec<_> = tags
            .filter(|tag| {
                tag.starts_with("input") && (tag.contains("\"hidden\"") || tag.contains(" checked"))
            })
            .filter_map(|tag| Some((attribute(tag, "name")?, attribute(tag, "value")?)))
            .filter(|(name, _)| fields.iter().all(|(given, _)| given != name))
            .collect();
        let preset = preset.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        self.post(&action, &preset.chain(fields.iter().copied()).collect::<Vec<_>>()).await
    }
}

impl Page {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
        Self { url, status, headers, html: response.text().await.unwrap() }
    }

    /// Where a redirect to another site leads.
    #[track_caller]
    pub fn location(&self) -> Url {
        let location = self.headers.get("location").unwrap_or_else(|| panic!("no redirect: {self:?}"));
        self.url.join(location.to_str().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn assert_shows(&self, status: u16, text: &str) {
        assert!(
            self.status == status && unescape(&self.html).contains(text),
            "expected {status} and {text:?}: {self:?}"
        );
    }
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(unescape(tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?))
}

fn unescape(html: &str) -> String {
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.iter().fold(html.to_owned(), |text, (entity, character)| text.replace(entity, character))
}
