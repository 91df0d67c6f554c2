//! Writing results to standard output and notes to standard error, with control characters escaped.

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use anyhow::Result;
use doorkeep_text::{escape_line, escape_text};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::json;
use tabwriter::TabWriter;
use tokio::time::sleep;
use tonic::Streaming;

use crate::{
    failure::Failure,
    render::{
        table::{Row, format_header, format_row, format_table},
        text::format_json,
    },
};

/// A table is aligned and flushed this many rows at a time, so that a long one streams.
const ROWS_PER_BLOCK: usize = 1000;
const SPINNER_DELAY: Duration = Duration::from_millis(400);
const SPINNER_INTERVAL: Duration = Duration::from_millis(100);

pub struct Output {
    pub is_json: bool,
}

impl Output {
    /// Prints `value` with `--json`, and the result of `format_text` otherwise.
    pub fn print_value(&self, value: &impl Serialize, format_text: impl FnOnce() -> String) -> Result<()> {
        let text =
            if self.is_json { format_json(value)? } else { escape_text(format_text().trim_end()).into() };
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    /// Prints text that is not part of the result. A write error is ignored, as it cannot be reported.
    pub fn print_note(&self, text: &str) {
        writeln!(io::stderr(), "{}", escape_text(text)).ok();
    }

    /// With `--json`, the failure is one object on the last line of standard error. Standard output
    /// may already contain a result, as after `status` or `doctor`.
    pub fn print_failure(&self, failure: &Failure, hint: Option<&str>) {
        if !self.is_json {
            self.print_note(&format!("doorkeep: {failure}"));
            hint.inspect(|hint| self.print_note(hint));
            return;
        }
        let Failure { code, message, .. } = failure;
        if failure.is_refusal() {
            // A refusal is also the result of its refresh, with the keys of the HTTP route's body.
            self.print_value(&json!({"code": code, "error": message, "message": message}), String::new).ok();
        }
        if let Ok(line) = format_json(&json!({"code": code, "message": message, "hint": hint})) {
            writeln!(io::stderr(), "{line}").ok();
        }
    }

    /// Awaits `future`. After `SPINNER_DELAY`, a terminal shows `label` and the elapsed time.
    pub async fn show_progress<T>(&self, label: &str, future: impl Future<Output = T>) -> T {
        let animate_spinner = async {
            sleep(SPINNER_DELAY).await;
            let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
            let spinner = ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
                .with_message(escape_line(label).into_owned())
                .with_finish(ProgressFinish::AndClear);
            loop {
                spinner.tick();
                sleep(SPINNER_INTERVAL).await;
            }
        };
        tokio::select! {
            result = future => result,
            never = animate_spinner => never,
        }
    }

    pub async fn print_stream<Item, R: Row>(
        &self,
        mut items: Streaming<Item>,
        into_row: impl Fn(Item) -> Option<R>,
    ) -> Result<()> {
        let mut writer = RowWriter::new(self.is_json);
        while let Some(item) = items.message().await? {
            into_row(item).map(|row| writer.write_row(&row)).transpose()?;
        }
        writer.finish_list::<R>()
    }

    pub fn print_rows<R: Row>(&self, rows: &[R]) -> Result<()> {
        let mut writer = RowWriter::new(self.is_json);
        rows.iter().try_for_each(|row| writer.write_row(row))?;
        writer.finish_list::<R>()
    }

    /// Prints rows that are not part of the result. With `--json` they go to standard error.
    pub fn print_diagnostic_table<R: Row>(&self, rows: &[R]) -> Result<()> {
        if self.is_json { Ok(write!(io::stderr(), "{}", format_table(rows))?) } else { self.print_rows(rows) }
    }
}

struct RowWriter {
    sink: Sink,
    row_count: usize,
}

enum Sink {
    Json(BufWriter<io::Stdout>),
    Table(TabWriter<BufWriter<io::Stdout>>),
}

impl RowWriter {
    fn new(is_json: bool) -> Self {
        let stdout = BufWriter::with_capacity(1 << 16, io::stdout());
        Self {
            sink: if is_json { Sink::Json(stdout) } else { Sink::Table(TabWriter::new(stdout)) },
            row_count: 0,
        }
    }

    fn write_row<R: Row>(&mut self, row: &R) -> Result<()> {
        match &mut self.sink {
            Sink::Json(stdout) => {
                write!(stdout, "{}{}", if self.row_count == 0 { "[" } else { "," }, format_json(row)?)?;
            }
            Sink::Table(table) => {
                if self.row_count == 0 {
                    writeln!(table, "{}", format_header::<R>())?;
                } else if self.row_count.is_multiple_of(ROWS_PER_BLOCK) {
                    table.flush()?;
                }
                writeln!(table, "{}", format_row(row))?;
            }
        }
        self.row_count += 1;
        Ok(())
    }

    fn finish_list<R: Row>(self) -> Result<()> {
        let (mut stdout, suffix) = match (self.sink, self.row_count) {
            (Sink::Json(stdout), 0) => (stdout, "[]\n".to_owned()),
            (Sink::Json(stdout), _) => (stdout, "]\n".to_owned()),
            (Sink::Table(mut table), row_count) => {
                table.flush()?;
                let stdout = table.into_inner().map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))?;
                (stdout, if row_count == 0 { format!("{}\n", R::EMPTY_TEXT) } else { String::new() })
            }
        };
        stdout.write_all(suffix.as_bytes())?;
        Ok(stdout.flush()?)
    }
}
