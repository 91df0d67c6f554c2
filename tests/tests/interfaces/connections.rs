//! Connection limits of a listening port.

use std::{
    io::{ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use doorkeep_config::token::TokenRole;
use doorkeep_proto::trust::v1::{Mode, SetModeRequest, WatchChangesRequest};
use doorkeep_runtime::raise_open_file_limit;
use doorkeep_tests::{Cli, RUNTIME, ServiceId, Stack};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
/// A HEADERS frame on stream 1 with `GET http /` and the END_STREAM flag.
const HTTP2_REQUEST: &[u8] = b"\0\0\x03\x01\x05\0\0\0\x01\x82\x86\x84";

fn start_trust_service() -> Stack {
    let mut stack = Stack::new("");
    stack.start_service(ServiceId::TRUST);
    stack
}

pub fn connect_and_write(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

#[track_caller]
fn wait_until_closed(mut stream: TcpStream) {
    if let Err(error) = stream.read_to_end(&mut Vec::new()) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the connection stayed open");
    }
}

/// Opens more connections than the port's limit, and waits until the oldest is closed.
pub fn exceed_connection_limit(address: SocketAddr) -> Vec<TcpStream> {
    // Two tests may call this concurrently.
    raise_open_file_limit();
    // Each connection has sent a request, so only the connection limit can close it.
    let open_idle_connection = |_| {
        let mut stream = connect_and_write(address, &[HTTP2_PREFACE, HTTP2_REQUEST].concat());
        stream.read_exact(&mut [0]).unwrap();
        stream
    };
    let mut connections: Vec<_> = (0..520).map(open_idle_connection).collect();
    wait_until_closed(connections.remove(0));
    connections
}

#[test]
fn connection_without_request_times_out() {
    let stack = start_trust_service();
    [&b""[..], b"PRI * ", HTTP2_PREFACE]
        .map(|bytes| connect_and_write(stack.get_address(ServiceId::TRUST), bytes))
        .into_iter()
        .for_each(wait_until_closed);
}

#[test]
fn connection_limit_evicts_oldest_unauthenticated_connection() {
    let stack = start_trust_service();
    let mut operator =
        RUNTIME.block_on(async { stack.create_clients(TokenRole::Operator).create_trust_client().unwrap() });
    let mut changes = RUNTIME.block_on(operator.watch_changes(WatchChangesRequest {})).unwrap().into_inner();
    RUNTIME.block_on(changes.message()).unwrap().unwrap();

    let _connections = exceed_connection_limit(stack.get_address(ServiceId::TRUST));
    assert_eq!(stack.run_json(&["mode"])["mode"], "enforce", "a new connection is accepted");
    RUNTIME
        .block_on(operator.set_mode(SetModeRequest { mode: Mode::DryRun.into(), ..Default::default() }))
        .unwrap();
    RUNTIME.block_on(changes.message()).expect("an authenticated connection is not evicted").unwrap();
}
