//! Authorization: every RPC that reflection lists, and every HTTP route, against every role.

use std::collections::BTreeSet;

use doorkeep_tests::{Cli, RUNTIME, ServiceId, Stack, TestMessage, wait_until};
use tonic::{Code, Request, client::Grpc, transport::Channel};

use self::Role::*;

use crate::{
    reflection,
    support::{connect_channel, get_last_session_token, send_plaintext, start_session},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Anonymous,
    WrongToken,
    StoppedSession,
    Operator,
    Agent,
    Ingress,
    Session,
}

const ALL_ROLES: &[Role] = &[Anonymous, WrongToken, StoppedSession, Operator, Agent, Ingress, Session];

/// The roles allowed to call each RPC. A new RPC needs an entry, and is called with an empty request.
const RPCS: &[(&str, &[Role])] = &[
    ("Health/Check", ALL_ROLES),
    ("Health/Watch", ALL_ROLES),
    ("BackupService/Copy", &[Operator]),
    ("TrustService/Judge", &[Operator, Ingress]),
    ("TrustService/Recheck", &[Operator, Ingress]),
    ("TrustService/GetKeys", &[Operator, Ingress]),
    ("TrustService/PlanSend", &[Operator, Ingress]),
    ("TrustService/FindJudgements", &[Operator, Ingress]),
    ("TrustService/WatchChanges", &[Operator, Ingress]),
    ("TrustService/Simulate", &[Operator]),
    ("TrustService/WatchVerdicts", &[Operator]),
    ("TrustService/ListJudgements", &[Operator]),
    ("TrustService/GetHistory", &[Operator]),
    ("TrustService/FindProfiles", &[Operator]),
    ("TrustService/GetStatus", &[Operator]),
    ("TrustService/SetMode", &[Operator]),
    ("TrustService/Grant", &[Operator]),
    ("TrustService/Revoke", &[Operator]),
    ("TrustService/ListProfiles", &[Operator, Agent]),
    ("TrustService/ListAudit", &[Operator]),
    ("TrustService/ReportPairingStep", &[Operator, Ingress]),
    ("TrustService/ListPending", &[Operator]),
    ("TrustService/Dismiss", &[Operator]),
    ("TrustService/GetRollout", &[Operator]),
    ("TrustService/Import", &[Operator]),
    ("TrustService/CreateInvite", &[Operator]),
    ("TrustService/ListInvites", &[Operator]),
    ("TrustService/RevokeInvite", &[Operator]),
    ("TrustService/AcceptInvite", &[Operator]),
    ("TrustService/GetPairingWords", &[Operator]),
    ("TrustService/ConfirmPairing", &[Operator]),
    ("IngressService/SendPairingStep", &[Operator]),
    ("IngressService/Read", &[Operator, Session]),
    ("IngressService/Reply", &[Operator, Session]),
    ("IngressService/GetStatus", &[Operator]),
    ("IngressService/Submit", &[Operator]),
    ("IngressService/Explain", &[Operator]),
    ("IngressService/ListInbox", &[Operator, Agent]),
    ("IngressService/SetPaused", &[Operator]),
    ("IngressService/Send", &[Operator, Agent]),
    ("IngressService/GetAnswers", &[Operator, Agent]),
    ("IngressService/FindAgents", &[Operator, Agent]),
    ("IngressService/GetHistory", &[Operator, Session]),
    ("IngressService/ListOutbox", &[Operator]),
    ("SessionService/Deliver", &[Operator, Ingress]),
    ("SessionService/ListThreads", &[Operator, Ingress]),
    ("SessionService/Align", &[Operator, Ingress]),
    ("SessionService/Identify", &[Operator, Ingress]),
    ("SessionService/Refresh", &[Operator, Session]),
    ("SessionService/GetRefresh", &[Operator, Session]),
    ("SessionService/GetStatus", &[Operator]),
    ("SessionService/ListSessions", &[Operator]),
    ("SessionService/GetScreen", &[Operator]),
    ("SessionService/StartSession", &[Operator]),
    ("SessionService/StopSession", &[Operator]),
    ("SessionService/RestartAll", &[Operator]),
];

/// Each route has the status that an authorized caller gets for a body that is not JSON.
const HTTP_ROUTES: &[(ServiceId, &str, u16, &[Role])] = &[
    (ServiceId::RELAY, "GET /health", 200, ALL_ROLES),
    (ServiceId::RELAY, "GET /v1/connect", 400, ALL_ROLES),
    (ServiceId::TRUST, "GET /health", 200, ALL_ROLES),
    (ServiceId::SESSION, "GET /sessions", 200, &[Operator]),
    (ServiceId::SESSION, "POST /sessions/refresh", 400, &[Operator, Session]),
    (ServiceId::SESSION, "GET /sessions/refreshes/none", 404, &[Operator, Session]),
    (ServiceId::SESSION, "POST /sessions/restart-all", 400, &[Operator]),
];

/// Returns a running stack and a token for each role.
fn start_with_tokens() -> (Stack, [(Role, String); 7]) {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    let stopped = start_session(&stack, "Gone");
    stack.run_expecting_success(&["session", "stop", "echo-gone"]);
    let tokens = [
        (Anonymous, String::new()),
        (WrongToken, format!("{}0", stack.get_operator_token())),
        (StoppedSession, stopped),
        (Operator, stack.get_operator_token()),
        (Agent, stack.run_expecting_success(&["token", "agent"]).trim().into()),
        (Ingress, stack.run_expecting_success(&["token", "ingress"]).trim().into()),
        (Session, start_session(&stack, "Jev")),
    ];
    (stack, tokens)
}

/// Trust and the relay do not resolve session tokens, so they treat one as unauthenticated.
fn is_authenticated(role: Role, service: ServiceId) -> bool {
    matches!(role, Operator | Agent | Ingress)
        || role == Session && matches!(service, ServiceId::INGRESS | ServiceId::SESSION)
}

/// Returns the initial status code of the call. An empty message is a valid request of every type.
fn call_rpc(channel: &Channel, path: &str, token: &str, message: impl prost::Message + 'static) -> Code {
    let mut request = Request::new(message);
    if !token.is_empty() {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    RUNTIME.block_on(async {
        let (mut client, codec) = (Grpc::new(channel.clone()), tonic_prost::ProstCodec::<_, ()>::default());
        client.ready().await.unwrap();
        let response = client.server_streaming(request, path.parse().unwrap(), codec).await;
        response.map_or_else(|status| status.code(), |_| Code::Ok)
    })
}

/// A session may refresh only itself, so its `Refresh` request must name it.
fn call_rpc_as(role: Role, channel: &Channel, path: &str, token: &str) -> Code {
    if role == Session && path.ends_with("/Refresh") {
        let request = doorkeep_proto::session::v1::RefreshRequest {
            tmux_session: "echo-jev".into(),
            check: true,
            ..Default::default()
        };
        return call_rpc(channel, path, token, request);
    }
    call_rpc(channel, path, token, ())
}

#[test]
fn every_rpc_admits_exactly_the_listed_roles() {
    let (stack, tokens) = start_with_tokens();
    let mut calls = Vec::new();
    for service in ServiceId::CORE {
        let channel = connect_channel(&stack, service);
        for (name, file) in reflection::list_services_v1(channel.clone()) {
            let descriptor = file.service.iter().find(|item| name.ends_with(item.name())).unwrap();
            for method in &descriptor.method {
                let rpc_name = format!("{}/{}", descriptor.name(), method.name());
                calls.push((rpc_name, service, channel.clone(), format!("/{name}/{}", method.name())));
            }
        }
    }
    let found: BTreeSet<_> = calls.iter().map(|(rpc_name, ..)| rpc_name.as_str()).collect();
    let listed: BTreeSet<_> = RPCS.iter().map(|(rpc_name, _)| *rpc_name).collect();
    assert_eq!(
        Vec::from_iter(found.symmetric_difference(&listed)),
        [&""; 0],
        "served or listed, but not both"
    );

    // The operator is last, because its `RestartAll` invalidates the session's token.
    let mut tokens = tokens.to_vec();
    tokens.sort_by_key(|(role, _)| *role == Operator);
    for (role, token) in &tokens {
        for (rpc_name, service, channel, path) in &calls {
            let allowed = RPCS.iter().find(|(listed, _)| listed == rpc_name).unwrap().1;
            let code = call_rpc_as(*role, channel, path, token);
            let denials =
                [Code::Unauthenticated, Code::PermissionDenied, Code::Unimplemented, Code::Unavailable];
            let expected =
                (!allowed.contains(role)).then(|| denials[usize::from(is_authenticated(*role, *service))]);
            assert_eq!(denials.contains(&code).then_some(code), expected, "{role:?} calls {rpc_name}");
        }
    }
}

#[test]
fn every_http_route_admits_exactly_the_listed_roles() {
    let (stack, tokens) = start_with_tokens();
    for (role, token) in &tokens {
        for &(service, request, status, allowed) in HTTP_ROUTES {
            let denial = if is_authenticated(*role, service) { 403 } else { 401 };
            let response = stack.send_http_request(
                service,
                request,
                token,
                if request.starts_with("POST") { "?" } else { "" },
            );
            assert_eq!(
                response.status,
                if allowed.contains(role) { status } else { denial },
                "{role:?}: {request}"
            );
            assert_eq!(
                response
                    .headers
                    .get("www-authenticate")
                    .is_some_and(|value| value.as_bytes().starts_with(b"Bearer")),
                response.status == 401
            );
        }
        let health = stack.send_http_request(ServiceId::TRUST, "GET /health", token, "").body;
        assert_eq!(health.get("threadline").is_some(), *role == Operator, "{role:?} sees the counters");
        assert_eq!(stack.send_http_request(ServiceId::SESSION, "GET /unlisted", token, "").status, 404);
    }
}

#[test]
fn session_token_is_invalid_after_stop() {
    let stack = Stack::start_new("");
    send_plaintext(&stack, &stack.create_granted_peer("trusted"), &TestMessage::new("hello"));
    let session = stack.agent_log.wait_for_prompt("hello")["session"].take();
    let (ingress, token) = (connect_channel(&stack, ServiceId::INGRESS), get_last_session_token(&stack));
    let call_read = || call_rpc(&ingress, "/doorkeep.ingress.v1.IngressService/Read", &token, ());
    assert_eq!(call_read(), Code::Ok);
    stack.run_expecting_success(&["session", "stop", session.expect_str()]);
    assert_eq!(call_read(), Code::Unauthenticated);
}

#[test]
fn rotated_or_revoked_token_is_invalid_immediately_and_after_init() {
    let stack = Stack::start_new("");
    let list_inbox = |stack: &Stack, token: &str| {
        call_rpc(
            &connect_channel(stack, ServiceId::INGRESS),
            "/doorkeep.ingress.v1.IngressService/ListInbox",
            token.trim(),
            (),
        )
    };
    for role in ["operator", "agent"] {
        let old = stack.run_expecting_success(&["token", role]);
        assert_eq!(list_inbox(&stack, &old), Code::Ok);
        stack.run_expecting_success(&["token", role, "--rotate"]);
        assert_eq!(list_inbox(&stack, &old), Code::Unauthenticated);
        assert_eq!(list_inbox(&stack, &stack.run_expecting_success(&["token", role])), Code::Ok);
    }
    let (agent_token, ingress_token) = (
        stack.run_expecting_success(&["token", "agent"]),
        stack.run_expecting_success(&["token", "ingress"]),
    );
    stack.run_expecting_success(&["token", "agent", "--revoke"]);
    stack.run_expecting_success(&["token", "ingress", "--rotate"]);
    assert_eq!(list_inbox(&stack, &agent_token), Code::Unauthenticated);

    wait_until("the old ingress token to be rejected", || {
        list_inbox(&stack, &ingress_token) == Code::Unauthenticated
    });

    stack.run_expecting_success(&["init"]);
    assert_eq!(list_inbox(&stack, &agent_token), Code::Unauthenticated);
    assert!(stack.run_expecting_failure(&["token", "agent"]).contains("--rotate"));
    send_plaintext(&stack, &stack.create_granted_peer("trusted"), &TestMessage::new("hello"));
    stack.agent_log.wait_for_prompt("hello");
}
