//! The console's authentication and origin checks, over HTTP. `tests/console` tests the page in a browser.

use std::{
    io::{BufRead, BufReader, Lines, Read, Write},
    process::{Child, ChildStdout, Stdio},
};

use doorkeep_tests::{Cli, Json, ServiceId, Stack, send_http_request, wait_until};

use crate::connections::{connect_and_write, exceed_connection_limit};

const TURN_OFF: (&str, &str) = ("/api/trust/SetMode", r#"{"mode": "off"}"#);
const SIGN_IN: (&str, &str) = ("/api/console/SignIn", "{}");
const STATUS: (&str, &str) = ("/api/trust/GetStatus", "{}");

struct Console {
    process: Child,
    links: Lines<BufReader<ChildStdout>>,
    address: String,
    code: String,
}

impl Console {
    fn start(stack: &Stack) -> Self {
        let mut process = stack
            .create_command("doorkeep")
            .args(["console", "--json"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let links = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut console = Self { process, links, address: String::new(), code: String::new() };
        console.read_link();
        console
    }

    fn read_link(&mut self) {
        let line: Json = serde_json::from_str(&self.links.next().unwrap().unwrap()).unwrap();
        let link = line["url"].expect_str().strip_prefix("http://").unwrap();
        (self.address, self.code) = link.split_once("/#login=").map(|(a, b)| (a.into(), b.into())).unwrap();
    }

    fn sign_in(&mut self) -> String {
        let (_, response) = self.call_api(SIGN_IN, &self.code);
        self.read_link();
        response["key"].expect_str().into()
    }

    fn call_api(&self, route: (&str, &str), key: &str) -> (u16, Json) {
        self.call_api_with_headers(route, key, &[])
    }

    fn call_api_with_headers(
        &self,
        (path, body): (&str, &str),
        key: &str,
        headers: &[(&str, &str)],
    ) -> (u16, Json) {
        let bearer = format!("Bearer {key}");
        let headers = [headers, &[("Authorization", &bearer), ("Content-Type", "application/json")]].concat();
        let response =
            send_http_request(self.address.parse().unwrap(), &format!("POST {path}"), &headers, body);
        (response.status, response.body)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

#[test]
fn console_api_requires_sign_in_and_login_link_is_single_use() {
    let stack = Stack::start_new("");
    let (mut console, mut other) = (Console::start(&stack), Console::start(&stack));
    assert!(console.address.starts_with("127.0.0.1:"));
    let first_code = console.code.clone();
    for invalid_key in ["", &first_code, &other.sign_in()] {
        assert_eq!(console.call_api(TURN_OFF, invalid_key).0, 401);
    }
    assert_eq!(console.call_api(SIGN_IN, &other.code).0, 401);
    assert_eq!(stack.run_expecting_success(&["mode"]), "enforce\n");

    let key = console.sign_in();
    assert_eq!(console.call_api(SIGN_IN, &first_code).0, 401);
    assert_eq!(console.call_api(TURN_OFF, &key).0, 200);
    assert_eq!(stack.run_expecting_success(&["mode"]), "off\n");
    assert_eq!(stack.send_http_request(ServiceId::SESSION, "GET /sessions", &key, "").status, 401);

    let second_key = console.sign_in();
    console.call_api(("/api/console/SignOut", "{}"), &key);
    assert_eq!([&key, &second_key].map(|key| console.call_api(STATUS, key).0), [401, 200]);
}

#[test]
fn foreign_origin_or_host_is_rejected_despite_valid_key() {
    let stack = Stack::start_new("");
    let mut console = Console::start(&stack);
    let key = console.sign_in();
    for headers in [
        &[("Origin", "http://site.test")][..],
        &[("Origin", "http://127.0.0.1:1")],
        &[("Origin", "null")],
        &[("Host", "site.test"), ("Origin", "http://site.test")],
        &[("Host", "127.0.0.1.site.test")],
        &[("Host", "localhost.site.test")],
    ] {
        assert_eq!(console.call_api_with_headers(TURN_OFF, &key, headers).0, 403, "{headers:?}");
        assert_eq!(console.call_api_with_headers(SIGN_IN, &console.code, headers).0, 403, "{headers:?}");
    }
    assert_eq!(stack.run_expecting_success(&["mode"]), "enforce\n");
    // An SSH tunnel may use any local port.
    for host in ["localhost:9", "[::1]:9"] {
        assert_eq!(
            console
                .call_api_with_headers(STATUS, &key, &[("Host", host), ("Origin", &format!("http://{host}"))])
                .0,
            200
        );
    }
    let page = send_http_request(console.address.parse().unwrap(), "GET /", &[], "");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
}

#[test]
fn unauthenticated_connections_cannot_evict_signed_in_browser() {
    let stack = Stack::start_new("");
    let mut console = Console::start(&stack);
    let (key, address) = (console.sign_in(), console.address.parse().unwrap());
    // The oldest connection has a request in progress: it has received `100 Continue`.
    let head = format!(
        "POST {} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\nConnection: close\r\n\
         Content-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n",
        STATUS.0
    );
    let (mut browser, mut response) = (connect_and_write(address, head.as_bytes()), String::new());
    browser.read_exact(&mut [0]).unwrap();

    let _connections = exceed_connection_limit(address);
    assert_eq!(console.call_api(STATUS, &key).0, 200);
    browser.write_all(STATUS.1.as_bytes()).and_then(|()| browser.read_to_string(&mut response)).unwrap();
    assert!(response.contains("200 OK"), "{response}");
}

#[test]
fn console_reports_invalid_request_and_exposes_only_listed_rpcs() {
    let stack = Stack::start_new("");
    let mut console = Console::start(&stack);
    let key = console.sign_in();
    for (body, cause) in
        [(r#"{"mode": "on"}"#, "mode: "), (r#"{"mdoe": "off"}"#, "mdoe"), ("{}", "required"), ("{", "JSON")]
    {
        let (status, response) = console.call_api((TURN_OFF.0, body), &key);
        assert!(status == 400 && response.to_string().contains(cause), "{body}: {status} {response}");
    }
    assert_eq!(console.call_api(("/api/session/Deliver", "{}"), &key).0, 404);
    assert!(
        stack
            .run_expecting_failure(&["console", "--listen", &console.address])
            .contains("choose another with --listen")
    );
}

#[test]
fn operator_token_rotation_invalidates_console() {
    let stack = Stack::start_new("");
    let mut console = Console::start(&stack);
    let key = console.sign_in();
    stack.run_expecting_success(&["token", "operator", "--rotate"]);
    // Once ingress has loaded its new token, a console that reloaded tokens would have done so too.
    let ingress_token = stack.run_expecting_success(&["token", "ingress"]);
    stack.run_expecting_success(&["token", "ingress", "--rotate"]);
    wait_until("the rotations", || {
        stack.send_http_request(ServiceId::SESSION, "GET /sessions", ingress_token.trim(), "").status == 401
    });
    assert_eq!(console.call_api(STATUS, &key).0, 403);
    assert!(console.call_api(TURN_OFF, &key).1.to_string().contains("run `doorkeep console` again"));
    assert_eq!(stack.run_expecting_success(&["mode"]), "enforce\n");
}
