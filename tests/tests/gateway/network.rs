//! Non-loopback listeners, and relay connections through a proxy.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use doorkeep_tests::{Cli, ServiceId, Stack, wait_for_value};

#[test]
fn cleartext_listener_beyond_loopback_is_refused() {
    let mut stack = Stack::new("");
    assert!(
        stack.run_expecting_failure(&["console", "--listen", "0.0.0.0:0"]).contains("private_network = true")
    );
    stack.write_settings("trust.listen = '0.0.0.0:0'");
    for error in [stack.start_all_expecting_failure(), stack.start_expecting_failure(ServiceId::TRUST)] {
        assert!(
            error.contains("`listen` under [trust]") && error.contains("private_network = true"),
            "{error}"
        );
    }
}

/// Starts a gateway whose `wss://` relay is a loopback listener, and returns that listener.
fn start_with_variables(stack: &mut Stack, variables: &[(&str, &str)]) -> TcpListener {
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    stack.write_settings(&format!("relay.url = 'wss://{}/v1/connect'", relay.local_addr().unwrap()));
    let cleared = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"].map(|name| (name, ""));
    stack.env.extend(cleared.iter().chain(variables).map(|&(name, value)| (name.into(), value.into())));
    stack.start_all_without_relay();
    relay
}

fn accept_connection(listener: &TcpListener) -> BufReader<std::net::TcpStream> {
    listener.set_nonblocking(true).unwrap();
    BufReader::new(wait_for_value("a connection", || listener.accept().ok()).0)
}

#[test]
fn relay_connection_tunnels_through_https_proxy() {
    const TLS_HANDSHAKE_RECORD: u8 = 0x16;
    for name in ["HTTPS_PROXY", "https_proxy"] {
        let (mut stack, proxy) = (Stack::new(""), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://user:hunter2@{}", proxy.local_addr().unwrap());
        let relay = start_with_variables(&mut stack, &[(name, &url), ("NO_PROXY", "example.org")]);
        let respond_to_connect = |status_line: &str| {
            let mut connection = accept_connection(&proxy);
            let head = Vec::from_iter(
                (&mut connection).lines().map(Result::unwrap).take_while(|item| !item.is_empty()),
            );
            assert_eq!(head[0], format!("CONNECT {} HTTP/1.1", relay.local_addr().unwrap()));
            assert!(head.iter().any(|line| line.ends_with("Basic dXNlcjpodW50ZXIy")), "{head:?}");
            connection.get_mut().write_all(format!("HTTP/1.1 {status_line}\r\n\r\n").as_bytes()).unwrap();
            connection
        };
        respond_to_connect("407 Proxy Authentication Required");
        let status = wait_for_value("the cause", || {
            Some(stack.run_expecting_success(&["status"])).filter(|item| item.contains("HTTPS_PROXY"))
        });
        assert!(!status.contains("hunter2") && !stack.read_log().contains("hunter2"));
        assert_eq!(respond_to_connect("200 OK").fill_buf().unwrap()[0], TLS_HANDSHAKE_RECORD);
    }
}

#[test]
fn no_proxy_exempts_the_relay() {
    let (mut stack, proxy) = (Stack::new(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", proxy.local_addr().unwrap());
    accept_connection(&start_with_variables(&mut stack, &[("HTTPS_PROXY", &url), ("no_proxy", "127.0.0.1")]));
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}
