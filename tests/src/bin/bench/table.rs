//! The results, printed row by row as a Markdown table.

use std::time::{Duration, Instant};

/// Sorted measurements of one quantity.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|&other| other < sample), sample);
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn quantile(&self, fraction: f64) -> f64 {
        self.0[((self.0.len() - 1) as f64 * fraction).round() as usize]
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        let mut samples = Vec::from_iter(samples);
        samples.sort_by(f64::total_cmp);
        Self(samples)
    }
}

pub fn to_millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// Returns the duration of `operation` in milliseconds.
pub fn measure_millis(operation: impl FnOnce()) -> f64 {
    let started = Instant::now();
    operation();
    to_millis(started.elapsed())
}

pub fn print_header() {
    print_line(["Measure", "Median", "Least to most", "Notes"]);
    print_line(["---", "---:", "---:", "---"]);
}

pub fn print_row(measure: &str, samples: &Samples, unit: &str, notes: &str) {
    let [min, median, max] = [0.0, 0.5, 1.0].map(|fraction| format_rounded(samples.quantile(fraction)));
    print_line([measure, &format!("{median}{unit}"), &format!("{min} to {max}"), notes]);
}

/// Formats `value` to three significant digits, which exceeds the precision of the measurements.
pub fn format_rounded(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        ..1000.0 => format!("{value:.0}"),
        _ => {
            let step = 10_u64.pow((value as u64).ilog10() - 2);
            let integer = (value / step as f64).round() as u64 * step;
            format!("{},{:03}", integer / 1000, integer % 1000)
        }
    }
}

fn print_line([measure, median, spread, notes]: [&str; 4]) {
    println!("| {measure:<52} | {median:>10} | {spread:>18} | {notes} |");
}
