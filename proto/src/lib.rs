//! Doorkeep's gRPC interfaces. The `.proto` files beside this crate are the reference.

mod convert;
mod json;

pub use convert::{from_proto_duration, from_proto_timestamp, to_proto_timestamp};
pub use prost::Message;
pub use prost_types::Timestamp;

/// All the protos with their comments, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

macro_rules! package {
    ($name:ident) => {
        pub mod $name {
            #[allow(clippy::allow_attributes_without_reason, reason = "generated code")]
            pub mod v1 {
                include!(concat!(env!("OUT_DIR"), "/doorkeep.", stringify!($name), ".v1.rs"));
            }
        }
    };
}

package!(backup);
package!(ingress);
package!(session);
package!(trust);
