//! Assertions that print the actual value on failure.

#[track_caller]
pub fn assert_contains(actual: &str, expected: &str) {
    assert!(actual.contains(expected), "{expected:?} is not in {actual:.2000?}");
}
