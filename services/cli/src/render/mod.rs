//! All text and tables, as functions of data. Nothing here does I/O.

pub mod backup;
pub mod console;
pub mod demo;
pub mod doctor;
pub mod failure;
pub mod grant;
pub mod home;
pub mod import;
pub mod ingress;
pub mod message;
pub mod pairing;
pub mod peer;
pub mod rollout;
pub mod session;
pub mod status;
pub mod table;
pub mod text;
pub mod tools;
pub mod trust;
pub mod verdict;
