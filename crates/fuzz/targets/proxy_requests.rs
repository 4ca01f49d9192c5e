//! The host that a person is shown is plain, and what is passed on is one request that names that host alone.
#![no_main]
#![expect(dead_code, reason = "the proxy uses the rest")]

#[path = "../../machine/src/proxy/gate.rs"]
mod gate;
#[path = "../../machine/src/proxy/request.rs"]
mod request;

use longarm_machine::proxy::Ask;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(request) = futures_executor::block_on(request::Request::read(&mut &bytes[..])) else { return };
    assert!(
        request
            .destination
            .to_string()
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte))
    );
    if !request.is_tunnel() {
        let (head, mut headers) = (request.head_for_origin(), [httparse::EMPTY_HEADER; 256]);
        let mut parsed = httparse::Request::new(&mut headers);
        assert_eq!(parsed.parse(&head), Ok(httparse::Status::Complete(head.len())));
        let hosts: Vec<_> =
            parsed.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host")).collect();
        assert!(hosts.len() == 1 && hosts[0].value == request.url.authority().unwrap().as_str().as_bytes());
    }
});
