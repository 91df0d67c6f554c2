//! Server reflection, called without a token.

use doorkeep_tests::{RUNTIME, ServiceId, Stack};
use prost::Message;
use prost_types::FileDescriptorProto;
use tonic::transport::Channel;

use crate::support::connect_channel;

/// Defines `$function`, which returns each listed service with its file descriptor. The two protocol versions
/// differ only in their module name.
macro_rules! define_list_services {
    ($function:ident, $version:ident) => {
        pub fn $function(channel: Channel) -> Vec<(String, FileDescriptorProto)> {
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
            };
            let send_request = |message_request| {
                RUNTIME.block_on(async {
                    let request = ServerReflectionRequest {
                        host: String::new(),
                        message_request: Some(message_request),
                    };
                    let mut client = ServerReflectionClient::new(channel.clone());
                    let responses =
                        client.server_reflection_info(futures_util::stream::iter([request])).await;
                    responses
                        .unwrap()
                        .into_inner()
                        .message()
                        .await
                        .unwrap()
                        .unwrap()
                        .message_response
                        .unwrap()
                })
            };
            let get_file_descriptor =
                |name: &str| match send_request(MessageRequest::FileContainingSymbol(name.into())) {
                    MessageResponse::FileDescriptorResponse(files) => {
                        FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap()
                    }
                    other => panic!("{other:?}"),
                };
            match send_request(MessageRequest::ListServices(String::new())) {
                MessageResponse::ListServicesResponse(list) => list
                    .service
                    .iter()
                    .map(|item| (item.name.clone(), get_file_descriptor(&item.name)))
                    .collect(),
                other => panic!("{other:?}"),
            }
        }
    };
}
define_list_services!(list_services_v1, v1);
define_list_services!(list_services_v1alpha, v1alpha);

/// Returns the services, RPCs and fields of `file` that have no comment.
fn find_uncommented_items(file: &FileDescriptorProto) -> Vec<&str> {
    let mut items = Vec::new();
    for (index, service) in (0..).zip(&file.service) {
        items.push((vec![6, index], service.name()));
        items.extend((0..).zip(&service.method).map(|(inner, item)| (vec![6, index, 2, inner], item.name())));
    }
    for (index, message) in (0..).zip(&file.message_type) {
        items.extend((0..).zip(&message.field).map(|(inner, item)| (vec![4, index, 2, inner], item.name())));
    }
    let locations = &file.source_code_info.as_ref().expect("the descriptor has source_code_info").location;
    items.retain(|(path, _)| {
        !locations.iter().any(|item| item.path == *path && !item.leading_comments().is_empty())
    });
    items.into_iter().map(|(_, name)| name).collect()
}

#[test]
fn both_reflection_versions_list_services_with_comments() {
    let mut stack = Stack::with_embedded_relay("");
    stack.start_all();
    for (service, own_service) in [
        (ServiceId::RELAY, None),
        (ServiceId::INGRESS, Some("doorkeep.ingress.v1.IngressService")),
        (ServiceId::TRUST, Some("doorkeep.trust.v1.TrustService")),
        (ServiceId::SESSION, Some("doorkeep.session.v1.SessionService")),
    ] {
        for list_services in [list_services_v1, list_services_v1alpha] {
            let listed = list_services(connect_channel(&stack, service));
            let names: Vec<_> = listed.iter().map(|(name, _)| name.as_str()).collect();
            assert_eq!(
                names,
                Vec::from_iter(
                    own_service
                        .into_iter()
                        .chain(["doorkeep.backup.v1.BackupService", "grpc.health.v1.Health"])
                )
            );
            assert_eq!(find_uncommented_items(&listed[0].1), [""; 0]);
        }
    }
}
