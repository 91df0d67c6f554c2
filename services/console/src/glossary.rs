//! The descriptions of the levels, modes and reasons, read from the comments in `verdict.proto`.

use anyhow::{Context, Result};
use doorkeep_proto::{
    DESCRIPTORS, Message,
    trust::v1::{Level, Mode, Reason},
};
use prost_types::{FileDescriptorProto, FileDescriptorSet};
use serde_json::{Map, Value, json};

/// The field numbers of `FileDescriptorProto.enum_type` and `EnumDescriptorProto.value`, as they appear in
/// the path of a source location.
const ENUM_TYPE_FIELD: i32 = 5;
const VALUE_FIELD: i32 = 2;

pub fn build_glossary() -> Result<Value> {
    let files = FileDescriptorSet::decode(DESCRIPTORS)?.file;
    let file = files
        .iter()
        .find(|file| file.name().ends_with("/verdict.proto"))
        .context("the descriptor set has no verdict.proto")?;
    Ok(json!({
        "levels": read_descriptions::<Level>(file, "Level"),
        "modes": read_descriptions::<Mode>(file, "Mode"),
        "reasons": read_descriptions::<Reason>(file, "Reason"),
    }))
}

/// Maps each value of the enum `enum_name` to its comment, in declaration order. Skips the unspecified value.
fn read_descriptions<E: TryFrom<i32> + ToString>(
    file: &FileDescriptorProto,
    enum_name: &str,
) -> Map<String, Value> {
    let locations = file.source_code_info.iter().flat_map(|info| &info.location);
    let descriptions = locations.filter_map(|location| {
        let [ENUM_TYPE_FIELD, enum_index, VALUE_FIELD, value_index @ (1..)] = location.path[..] else {
            return None;
        };
        let descriptor =
            file.enum_type.get(enum_index as usize).filter(|descriptor| descriptor.name() == enum_name)?;
        let value = E::try_from(descriptor.value.get(value_index as usize)?.number()).ok()?;
        let words: Vec<_> = location.leading_comments().split_whitespace().collect();
        Some((value.to_string(), words.join(" ").into()))
    });
    descriptions.collect()
}
