//! A large download beside `curl` from a plain server, what a preview adds to a request, and a PDF beside `pdftotext`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use longarm_testkit::{
    documents::pdf,
    harness::{ACCOUNT, Browser, Stack, binary, text},
};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{
    processes::megabytes,
    times::{median_ms, p99_ms},
};

const GIGABYTE: usize = 1 << 30;
const REQUESTS: usize = 1_000;

#[derive(clap::Args)]
pub struct Seeing {
    /// How many times each download and document is timed
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// A PDF to time [default: 100 pages of plain text]
    #[arg(long)]
    pdf: Option<PathBuf>,
}

impl Seeing {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut stack = Stack::with_flags(&["--rate-limit", "0"]).await;
        stack.device.write("index.html", "x".repeat(4096));
        let mut plain = Command::new(binary("web-app"));
        let mut plain =
            plain.current_dir(&stack.device.folder).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let port = BufReader::new(plain.stdout.take().context("piped")?).lines().next_line().await?;
        let direct = format!("http://127.0.0.1:{}", port.context("the plain server did not start")?);
        // First, since a process's peak never goes down.
        self.download(&mut stack, &direct).await?;
        self.document(&stack).await?;
        preview(&stack, &direct).await
    }

    async fn download(&self, stack: &mut Stack, direct: &str) -> anyhow::Result<()> {
        let path = stack.device.folder.join("huge.bin");
        let (mut file, block) =
            (std::fs::File::create(&path)?, Vec::from_iter((0..1 << 20).map(|_| rand::random::<u8>())));
        (0..GIGABYTE >> 20).try_for_each(|_| file.write_all(&block))?;
        file.sync_all()?;
        let url = text(&stack.call("file_read", json!({ "path": "huge.bin" })).await["download_url"]);
        let cookies = Browser::cookies_at_sign_in(&stack.gateway.url, ACCOUNT).await;
        let cookie = Vec::from_iter(cookies.iter().filter_map(|line| line.split(';').next())).join("; ");
        let processes = [stack.gateway.process.id(), stack.device.daemon().id()];
        for id in processes {
            std::fs::write(format!("/proc/{id}/clear_refs"), "5")?;
        }
        let before = processes.map(|id| megabytes(id, "VmRSS"));

        let (mut ours, mut theirs, mut quiet, mut beside_ours, mut beside_theirs) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        let direct = format!("{direct}/huge.bin");
        for _ in 0..self.runs.max(1) {
            ours.push(curl(&url, &cookie).await?);
            theirs.push(curl(&direct, "").await?);
            calls_during(stack, &mut quiet, tokio::time::sleep(Duration::from_secs(1))).await;
            calls_during(stack, &mut beside_ours, curl(&url, &cookie)).await?;
            calls_during(stack, &mut beside_theirs, curl(&direct, "")).await?;
        }
        let [gateway, daemon] = [0, 1].map(|which| megabytes(processes[which], "VmHWM") - before[which]);
        let [ours, theirs] = [ours, theirs].map(|times| GIGABYTE as f64 / 1e3 / median_ms(times));
        println!(
            "A 1 GB download: {ours:.0} MB/s, and {theirs:.0} from a plain server: {:.2} times",
            ours / theirs
        );
        println!("  The gateway grew by {gateway:.1} MB, and the daemon by {daemon:.1}");
        let [quiet, beside_ours, beside_theirs] = [quiet, beside_ours, beside_theirs].map(p99_ms);
        println!(
            "  file_read's p99: {quiet:.2} ms alone, {beside_ours:.2} beside it ({:.1} times), {beside_theirs:.2} beside the plain one",
            beside_ours / quiet
        );
        Ok(std::fs::remove_file(path)?)
    }

    async fn document(&self, stack: &Stack) -> anyhow::Result<()> {
        let page =
            "A line of plain words, about as long as those in a printed report tend to be.\n".repeat(55);
        let bytes = self.pdf.as_deref().map_or_else(|| Ok(pdf(&[&page; 100])), std::fs::read)?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for run in 0..self.runs.max(1) {
            // A new name and new bytes, so that nothing is remembered.
            let name = format!("{run}.pdf");
            stack.device.write(&name, [&bytes[..], &b"\n".repeat(run)].concat());
            let start = Instant::now();
            let read = stack.call("file_read", json!({ "path": name })).await;
            ours.push(start.elapsed());
            ensure!(read["content"].is_string(), "{read}");
            theirs.push(pdftotext(&stack.device.folder.join(name)).await?);
        }
        let (ours, theirs) = (median_ms(ours), median_ms(theirs));
        println!(
            "A PDF's first page of text: {ours:.1} ms, and pdftotext on the whole {theirs:.1}: {:.2} times",
            ours / theirs
        );
        Ok(())
    }
}

async fn curl(url: &str, cookie: &str) -> anyhow::Result<Duration> {
    let (mut curl, start) = (Command::new("curl"), Instant::now());
    curl.args([
        "-qs",
        "--noproxy",
        "*",
        "-o",
        "/dev/null",
        "-w",
        "%{size_download}",
        "-H",
        &format!("Cookie: {cookie}"),
        url,
    ]);
    ensure!(
        curl.output().await.context("install curl")?.stdout == GIGABYTE.to_string().as_bytes(),
        "a download broke"
    );
    Ok(start.elapsed())
}

async fn pdftotext(file: &Path) -> anyhow::Result<Duration> {
    let start = Instant::now();
    let output =
        Command::new("pdftotext").arg(file).arg("-").output().await.context("install poppler-utils")?;
    ensure!(output.status.success(), "pdftotext failed");
    Ok(start.elapsed())
}

/// Times a call every two milliseconds, for as long as `work` takes.
async fn calls_during<T>(stack: &Stack, times: &mut Vec<Duration>, work: impl Future<Output = T>) -> T {
    let calls = async {
        loop {
            tokio::time::sleep(Duration::from_millis(2)).await;
            let start = Instant::now();
            assert!(stack.call("file_read", json!({ "path": "index.html" })).await["content"].is_string());
            times.push(start.elapsed());
        }
    };
    tokio::select! {
        outcome = work => outcome,
        never = calls => never,
    }
}

async fn preview(stack: &Stack, direct: &str) -> anyhow::Result<()> {
    stack.stop_asking().await;
    let (_, port) = stack.serve_web_app("127.0.0.1:0").await;
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let entrance = browser.post(&stack.preview_link(port).await, &[]).await.location();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).cookie_store(true).build()?;
    let origin = http.get(entrance).send().await?.url().to_string();
    for (kind, query) in
        [("keeps its connections", ""), ("closes each connection", "headers?connection=close")]
    {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..REQUESTS {
            for (times, url) in
                [(&mut ours, format!("{origin}{query}")), (&mut theirs, format!("{direct}/{query}"))]
            {
                let start = Instant::now();
                http.get(url).send().await?.error_for_status()?.bytes().await?;
                times.push(start.elapsed());
            }
        }
        let (p99, ours, theirs) = (p99_ms(ours.clone()), median_ms(ours), median_ms(theirs));
        println!(
            "A preview of a server that {kind} adds {:.2} ms to {theirs:.2}; its p99 is {p99:.2}",
            ours - theirs
        );
    }
    Ok(())
}
