//! The proptest configuration shared by the model tests.

use proptest::{
    collection::vec,
    option,
    strategy::Strategy,
    test_runner::{Config, RngSeed},
};

/// Generates about 80 steps, since there are few runs. A failing run shrinks by replacing steps with `None`.
pub fn generate_steps<Step: std::fmt::Debug>(
    step: impl Strategy<Value = Step>,
) -> impl Strategy<Value = Vec<Step>> {
    vec(option::weighted(0.99, step), 80)
        .prop_map(|generate_steps| generate_steps.into_iter().flatten().collect())
}

pub fn create_config() -> Config {
    Config {
        cases: 1,
        rng_seed: RngSeed::Fixed(3),
        // The failing steps are printed, and the seed reproduces them.
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..Config::default()
    }
}
