//! `grpc.health.v1`, called without a token.

use doorkeep_tests::{Cli, RUNTIME, ServiceId, Stack, wait_until};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::support::connect_channel;

fn check_health(stack: &Stack, service: ServiceId, name: &str) -> Result<ServingStatus, tonic::Code> {
    let mut client = HealthClient::new(connect_channel(stack, service));
    let response = RUNTIME.block_on(client.check(HealthCheckRequest { service: name.into() }));
    response.map(|response| response.get_ref().status()).map_err(|status| status.code())
}

#[test]
fn each_port_reports_health_of_own_service_only() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    for service in ServiceId::CORE {
        wait_until("readiness", || check_health(&stack, service, "") == Ok(ServingStatus::Serving));
    }
    assert_eq!(
        check_health(&stack, ServiceId::TRUST, "doorkeep.trust.v1.TrustService"),
        Ok(ServingStatus::Serving)
    );
    assert_eq!(
        check_health(&stack, ServiceId::SESSION, "doorkeep.trust.v1.TrustService"),
        Err(tonic::Code::NotFound)
    );
}

#[test]
fn ingress_is_serving_only_while_relay_and_trust_are_reachable() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_separately();
    let wait_for_status = |stack: &Stack, status: ServingStatus| {
        wait_until(status.as_str_name(), || check_health(stack, ServiceId::INGRESS, "") == Ok(status));
    };
    wait_for_status(&stack, ServingStatus::Serving);
    for dependency in [ServiceId::TRUST, ServiceId::RELAY] {
        stack.kill_service(dependency);
        wait_for_status(&stack, ServingStatus::NotServing);
        assert!(stack.run_expecting_failure(&["health", "ingress"]).contains("not ready"));
        stack.start_service(dependency);
        wait_for_status(&stack, ServingStatus::Serving);
    }
}

#[test]
fn health_watch_reports_shutdown() {
    let mut stack = Stack::new("");
    stack.start_service(ServiceId::TRUST);
    let mut client = HealthClient::new(connect_channel(&stack, ServiceId::TRUST));
    let mut statuses = RUNTIME.block_on(client.watch(HealthCheckRequest::default())).unwrap().into_inner();
    let mut receive_status = || RUNTIME.block_on(statuses.message()).unwrap().unwrap().status();
    assert_eq!(receive_status(), ServingStatus::Serving);
    stack.stop_service(ServiceId::TRUST);
    assert_eq!(receive_status(), ServingStatus::NotServing);
}
