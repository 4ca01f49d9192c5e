use std::process::Command;

use longarm_testkit::harness::{ACCOUNT, Gateway, PASSWORD};

fn curl_as(user: &str, arguments: &[&str]) -> String {
    let output = Command::new("setpriv")
        .args(["--reuid", user, "curl", "-qsi", "--noproxy", "*"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "this test needs root: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_loopback_session_is_useless_to_another_user_of_the_computer() {
    let gateway = Gateway::start(&[]).await;
    let (name, password, sign_in) =
        (format!("username={ACCOUNT}"), format!("password={PASSWORD}"), format!("{}/sign-in", gateway.url));
    let answer = curl_as("65534", &["-d", &name, "--data-urlencode", &password, &sign_in]);
    let cookie = answer.split([' ', ';']).find(|word| word.starts_with("longarm_session=")).unwrap();
    assert!(curl_as("65534", &["-b", cookie, &gateway.url]).starts_with("HTTP/1.1 200"));
    assert!(curl_as("65533", &["-b", cookie, &gateway.url]).starts_with("HTTP/1.1 303"));
}
