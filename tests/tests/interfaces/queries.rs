//! RPCs that search, paginate and count.

use doorkeep_config::token::TokenRole;
use doorkeep_proto::trust::v1::*;
use doorkeep_rpc::client::TrustClient;
use doorkeep_tests::{Cli, RUNTIME, ServiceId, Stack, TestMessage, wait_until};
use futures_util::TryStreamExt;
use tonic::Code;

use crate::support::send_plaintext;

fn create_trust_client(stack: &Stack) -> TrustClient {
    RUNTIME.block_on(async { stack.create_clients(TokenRole::Operator).create_trust_client().unwrap() })
}

#[test]
fn profile_search_filters_and_audit_log_paginates() {
    let stack = Stack::start_new("");
    let [ann, bob, cy] = ["a1", "b2", "c3"].map(|digits| digits.repeat(16));
    stack.run_expecting_success(&[
        "trust", "grant", &ann, "--level", "trusted", "--label", "Ann", "--for", "1h",
    ]);
    stack.run_expecting_success(&[
        "trust",
        "grant",
        &bob,
        "--level",
        "verified",
        "--label",
        "Bob",
        "--note",
        "100% Ann's",
        "--for",
        "2h",
    ]);
    stack.run_expecting_success(&["trust", "grant", &cy, "--level", "verified", "--label", "Cy"]);
    let find_profiles = |request| {
        let found =
            RUNTIME.block_on(create_trust_client(&stack).find_profiles(request)).unwrap().into_inner();
        let labels: Vec<_> = found.profiles.into_iter().map(|profile| profile.label).collect();
        format!("{} of {}", labels.join(" "), found.total)
    };
    for (search, found) in [
        ("", "Cy Bob Ann of 3"),
        ("aNN", "Bob Ann of 2"),
        (" B2b ", "Bob of 1"),
        (&*bob.to_uppercase(), "Bob of 1"),
        ("2b2", " of 0"),
        ("%", "Bob of 1"),
    ] {
        assert_eq!(find_profiles(FindProfilesRequest { search: search.into(), ..Default::default() }), found);
    }
    assert_eq!(find_profiles(FindProfilesRequest { expiring: true, ..Default::default() }), "Ann Bob of 2");
    assert_eq!(
        find_profiles(FindProfilesRequest { level: Level::Trusted.into(), ..Default::default() }),
        "Ann of 1"
    );
    assert_eq!(find_profiles(FindProfilesRequest { skip: 1, limit: 1, ..Default::default() }), "Bob of 3");
    let too_many = RUNTIME.block_on(
        create_trust_client(&stack).find_profiles(FindProfilesRequest { limit: 1001, ..Default::default() }),
    );
    assert_eq!(too_many.unwrap_err().code(), Code::InvalidArgument);

    let list_audit_page = |skip| -> Vec<String> {
        let items = RUNTIME.block_on(create_trust_client(&stack).list_audit(ListAuditRequest {
            limit: 2,
            skip,
            peer: String::new(),
        }));
        RUNTIME
            .block_on(items.unwrap().into_inner().map_ok(|item| item.entry.unwrap().peer).try_collect())
            .unwrap()
    };
    assert_eq!([0, 2, 3].map(list_audit_page), [vec![bob, cy], vec![ann], vec![]]);
}

#[test]
fn verdict_list_and_history_survive_restart() {
    let mut stack = Stack::start_new("");
    let (peer, unknown_peer) = (stack.create_granted_peer("trusted"), stack.create_unknown_peer());
    for sender in [&unknown_peer, &peer, &unknown_peer] {
        send_plaintext(&stack, sender, &TestMessage::new("hello"));
    }
    stack.run_expecting_success(&["mode", "dry-run"]);
    send_plaintext(&stack, &unknown_peer, &TestMessage::new("hello"));
    let get_verdict_counts = |stack: &Stack| {
        let history = RUNTIME
            .block_on(create_trust_client(stack).get_history(GetHistoryRequest::default()))
            .unwrap()
            .into_inner();
        history
            .periods
            .iter()
            .fold([0; 3], |[a, b, c], item| [a + item.allowed, b + item.would_refuse, c + item.refused])
    };
    wait_until("the history", || get_verdict_counts(&stack) == [1, 1, 2]);
    stack.stop_service(ServiceId::TRUST);
    stack.start_all();
    assert_eq!(get_verdict_counts(&stack), [1, 1, 2]);

    let list_verdict_classes = |request| -> Vec<_> {
        let listed =
            RUNTIME.block_on(create_trust_client(&stack).list_judgements(request)).unwrap().into_inner();
        listed.judgements.iter().map(ClassifiedVerdict::tally).collect()
    };
    use Tally::*;
    assert_eq!(
        list_verdict_classes(ListJudgementsRequest { limit: 3, ..Default::default() }),
        [WouldRefuse, Refused, Allowed]
    );
    assert_eq!(
        list_verdict_classes(ListJudgementsRequest { tally: Refused.into(), ..Default::default() }),
        [Refused; 2]
    );
    assert_eq!(
        list_verdict_classes(ListJudgementsRequest {
            sender: peer.fingerprint.clone(),
            ..Default::default()
        }),
        [Allowed]
    );
}
