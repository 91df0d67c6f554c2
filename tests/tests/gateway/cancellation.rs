//! A client that cancels an RPC during its database write leaves no partial state.

use std::time::Duration;

use doorkeep_config::token::TokenRole;
use doorkeep_proto::ingress::v1::{SendRequest, SetPausedRequest};
use doorkeep_rpc::client::IngressClient;
use doorkeep_tests::{Cli, RUNTIME, Stack, wait_until};
use rusqlite::Connection;
use tonic::Status;

/// Makes `call` exceed its deadline while ingress waits for the database lock. Repeats until
/// `committed_query` returns a row, which shows that a cancelled call was committed.
fn cancel_call_during_write<T>(
    stack: &Stack,
    committed_query: &str,
    call: impl AsyncFn(IngressClient) -> Result<T, Status>,
) {
    let clients = stack.create_clients(TokenRole::Operator).with_deadline(Duration::from_millis(200));
    let db = Connection::open(stack.home_directory().join("ingress/ingress.db")).unwrap();
    wait_until("a cancelled call to be committed", || {
        db.execute_batch("BEGIN IMMEDIATE").unwrap();
        assert!(RUNTIME.block_on(async { call(clients.create_ingress_client().unwrap()).await }).is_err());
        // The health check does not use the database, and returns after ingress has processed the
        // cancellation.
        stack.run_expecting_success(&["health", "ingress"]);
        db.execute_batch("ROLLBACK").unwrap();
        stack.run_expecting_success(&["outbox"]);
        db.query_one(&format!("SELECT EXISTS ({committed_query})"), [], |row| row.get(0)).unwrap()
    });
}

#[test]
fn committed_message_of_cancelled_call_is_sent() {
    let stack = Stack::start_new("");
    let bob = stack.create_unknown_peer();
    let request = SendRequest { to: bob.fingerprint.clone(), text: "hello".into(), ..SendRequest::default() };
    cancel_call_during_write(&stack, "SELECT 1 FROM outbox", async |mut ingress| {
        ingress.send(request.clone()).await
    });
    stack.relay().wait_for_messages(&bob, 1);
}

#[test]
fn committed_pause_of_cancelled_call_takes_effect() {
    let stack = Stack::start_new("");
    cancel_call_during_write(&stack, "SELECT 1 FROM state WHERE name = 'paused'", async |mut ingress| {
        ingress.set_paused(SetPausedRequest { paused: true }).await
    });
    wait_until("the status to report the pause", || stack.run_json(&["status"])["inbox"]["paused"] == true);
}
