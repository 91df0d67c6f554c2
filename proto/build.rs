//! Compiles the protos without a system `protoc`, and gives every message a JSON form.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;
use prost_types::{FieldDescriptorProto, field_descriptor_proto::Type};

const PROTOS: [&str; 4] = [
    "doorkeep/backup/v1/backup.proto",
    "doorkeep/trust/v1/trust.proto",
    "doorkeep/ingress/v1/ingress.proto",
    "doorkeep/session/v1/session.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=doorkeep");
    let descriptors = protox::compile(PROTOS, ["."])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;

    let mut builder = tonic_prost_build::configure()
        .type_attribute(".doorkeep", "#[derive(serde::Serialize, serde::Deserialize)]")
        .message_attribute(".doorkeep", "#[serde(default, deny_unknown_fields)]");
    for file in descriptors.file.iter().filter(|file| file.package().starts_with("doorkeep")) {
        for enumeration in &file.enum_type {
            let case = if enumeration.name() == "Reason" { "snake_case" } else { "kebab-case" };
            builder = builder.enum_attribute(
                format!(".{}.{}", file.package(), enumeration.name()),
                format!(
                    r#"#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)] #[strum(serialize_all = "{case}")]"#
                ),
            );
        }
        for message in &file.message_type {
            for (field, adapter) in
                message.field.iter().filter_map(|field| Some((field, select_json_adapter(field)?)))
            {
                builder = builder.field_attribute(
                    format!(".{}.{}.{}", file.package(), message.name(), field.name()),
                    format!(r#"#[serde(serialize_with = "crate::json::serialize_{adapter}", deserialize_with = "crate::json::deserialize_{adapter}")]"#),
                );
            }
        }
    }
    Ok(builder.compile_fds(descriptors)?)
}

/// Returns the suffix of the functions in `json.rs` for a field whose derived JSON form is not readable.
fn select_json_adapter(field: &FieldDescriptorProto) -> Option<String> {
    match (field.r#type(), field.type_name()) {
        (Type::Enum, name) => {
            let (package, name) = name.strip_prefix(".doorkeep.")?.split_once(".v1.")?;
            Some(format!("enum::<crate::{package}::v1::{name}, _>"))
        }
        (_, ".google.protobuf.Timestamp") => Some("timestamp".into()),
        (_, ".google.protobuf.Duration") => Some("duration".into()),
        _ => None,
    }
}
