//! Crashes, outages, floods and disk failures, on real processes. `make test-trials` runs short, seeded
//! versions, and `make soak` runs long ones.

mod backup;
mod clock;
mod crashes;
mod floods;
mod formats;
mod load;
mod outages;
mod storage;
mod support;
