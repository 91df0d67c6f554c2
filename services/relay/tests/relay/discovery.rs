use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::{
    client::{Client, generate_keys, get_string},
    process::Relay,
};

fn discover_agent_ids(client: &mut Client, filter: Value) -> Vec<String> {
    client.send_frame(&json!({"type": "discover", "filter": filter}));
    let result = client.expect_frame("discover_result");
    result["agents"].as_array().unwrap().iter().map(|agent| get_string(&agent["agentId"])).collect()
}

#[test]
fn discovery_finds_public_agents_only() {
    let (relay, [public, unlisted, private]) = (Relay::start(""), generate_keys());
    let _others = [relay.log_in_as(&public, "public"), relay.log_in_as(&private, "private")];
    let mut client = relay.log_in(&unlisted);
    for filter in [Value::Null, json!({"name": "AGENT", "framework": "test", "capability": "chat"})] {
        assert_eq!(discover_agent_ids(&mut client, filter), [&*public.id]);
    }
    for filter in [json!({"name": private.id}), json!({"framework": "other"}), json!({"capability": "other"})]
    {
        assert_eq!(discover_agent_ids(&mut client, filter), [""; 0]);
    }
}

#[test]
fn presence_of_unlisted_agents_needs_their_id_and_private_agents_have_none() {
    let (relay, [alice, bob, public, unlisted, private]) = (Relay::start(""), generate_keys());
    let (mut subscriber_to_all, mut subscriber_by_id) = (relay.log_in(&alice), relay.log_in(&bob));
    subscriber_to_all.send_frame(&json!({"type": "subscribe"}));
    subscriber_by_id.send_frame(&json!({"type": "subscribe", "agentIds": [unlisted.id, private.id]}));
    subscriber_to_all.assert_no_pending_frames();
    subscriber_by_id.assert_no_pending_frames();

    for (key, visibility) in [(&private, "private"), (&unlisted, "unlisted"), (&public, "public")] {
        relay.log_in_as(key, visibility).log_out();
    }
    for (subscriber, expected) in [(&mut subscriber_to_all, &public), (&mut subscriber_by_id, &unlisted)] {
        assert_eq!(
            subscriber.expect_frame("presence_change")["metadata"]["name"],
            format!("Agent {}", expected.id)
        );
        assert_eq!(
            subscriber.read_frame(),
            json!({"type": "presence_change", "agentId": expected.id, "status": "offline"})
        );
        subscriber.assert_no_pending_frames();
    }
}

#[test]
fn discovery_and_subscriptions_are_limited() {
    let (relay, [alice, bob, carol]) =
        (Relay::start("discoveries_per_minute = 1\nsubscriptions = 1"), generate_keys());
    let mut client = relay.log_in(&alice);
    client.send_frame(&json!({"type": "subscribe", "agentIds": [bob.id, bob.id]}));
    client.assert_no_pending_frames();
    for frame in [json!({"type": "subscribe", "agentIds": [carol.id]}), json!({"type": "discover"})] {
        client.send_frame(&frame);
        assert_eq!(client.expect_frame("error")["code"], "rate_limited");
    }
}

/// Returns the status line and the JSON body.
fn get_agent_card(relay: &Relay, agent_id: &str) -> (String, Value) {
    let (mut stream, mut response) = (TcpStream::connect(relay.address).unwrap(), String::new());
    write!(stream, "GET /v1/registry/agent/{agent_id}/a2a-card HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.lines().next().unwrap().into(), serde_json::from_str(body).unwrap())
}

#[test]
fn registry_keeps_offline_public_agents_across_a_restart_until_they_unlist() {
    let (mut relay, [public, unlisted]) = (Relay::start(""), generate_keys());
    relay.log_in_as(&public, "public").log_out();
    relay.send_sigterm();
    relay.wait_for_exit();
    let relay = relay.restart("");
    let mut client = relay.log_in(&unlisted);
    client.send_frame(&json!({"type": "discover"}));
    let agents = client.expect_frame("discover_result")["agents"].take();
    assert_eq!(
        (get_string(&agents[0]["agentId"]), &agents[0]["status"]),
        (public.id.clone(), &json!("offline"))
    );
    let (_, card) = get_agent_card(&relay, &public.id);
    assert_eq!(card["x-threadline"]["publicKey"], public.build_auth("")["publicKey"]);
    assert!(get_agent_card(&relay, &unlisted.id).0.contains("404"));

    relay.log_in(&public).log_out();
    assert_eq!(discover_agent_ids(&mut client, Value::Null), [""; 0]);
    assert!(get_agent_card(&relay, &public.id).0.contains("404"));
}

#[test]
fn full_registry_evicts_the_least_recently_seen() {
    let (relay, [first, second, requester]) = (Relay::start("registry_agents = 1"), generate_keys());
    relay.log_in_as(&first, "public").log_out();
    relay.log_in_as(&second, "public").log_out();
    assert_eq!(discover_agent_ids(&mut relay.log_in(&requester), Value::Null), [&*second.id]);
}
