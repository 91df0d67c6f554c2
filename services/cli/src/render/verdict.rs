//! The output of `why`, `watch` and `trust check`.

use anyhow::Result;
use doorkeep_proto::{
    ingress::v1::Explanation,
    trust::v1::{Reason, Route, Rule, Verdict, VerdictRecord},
};
use doorkeep_telemetry::Trace;
use doorkeep_text::escape_line;
use serde::Serialize;
use serde_json::{Value, to_value};

use super::text::{DASH, format_fields, format_or_dash, format_time};

pub const WATCH_NOTE: &str = "Watching verdicts. Press Ctrl-C to stop.";
const MAX_NAMED_SENDER_COUNT: usize = 10;

/// Moves the verdict's fields to the top level, with its `outcome` under the key `verdict`. Without
/// a verdict, they are null.
pub fn flatten_explanation(explanation: &Explanation) -> Result<Value> {
    let mut flat = to_value(explanation)?;
    let verdict = flat["verdict"].take();
    let default_verdict = to_value(Verdict::default())?;
    for field in default_verdict.as_object().into_iter().flat_map(|fields| fields.keys()) {
        flat[if field == "outcome" { "verdict" } else { field }] = verdict[field].clone();
    }
    Ok(flat)
}

pub fn format_explanation(explanation: &Explanation) -> String {
    let rule = explanation.verdict.as_ref().map_or_default(|verdict| {
        let reason = get_reason(verdict).map_or_default(|reason| format!(" ({reason})"));
        format!(
            "{}{reason}, on the {} route, in mode {}",
            verdict.rule(),
            explanation.route(),
            verdict.mode()
        )
    });
    let mut fields = vec![
        ("message", explanation.message_id.clone()),
        ("from", explanation.from.clone()),
        ("arrived", format_time(explanation.arrived_at)),
        ("verdict", explanation.summary.clone()),
        ("rule", rule),
        ("grant", explanation.grant.clone()),
    ];
    for (index, event) in explanation.events.iter().enumerate() {
        fields.push((if index == 0 { "events" } else { "" }, event.clone()));
    }
    fields.extend([("trace", explanation.trace_id.clone()), ("remedy", explanation.remedy.clone())]);
    format_fields(fields)
}

pub fn format_other_senders(explanations: &[Explanation]) -> String {
    let senders = Vec::from_iter(explanations.iter().take(MAX_NAMED_SENDER_COUNT).map(|it| it.from.as_str()));
    format!("Other senders have used this id too; choose one with --from: {}", senders.join(" "))
}

pub fn format_simulated_verdict(verdict: &Verdict, route: Route) -> String {
    let route_hint = if route == Route::Sealed { "" } else { " (--sealed simulates the other route)" };
    format_fields([
        ("verdict", verdict.outcome().to_string()),
        ("level", verdict.level().to_string()),
        ("route", format!("{route}{route_hint}")),
        ("mode", verdict.mode().to_string()),
        ("rule", verdict.rule().to_string()),
        ("reason", get_reason(verdict).map_or(DASH, Into::into).into()),
    ])
}

pub fn format_missed_count(verdict_count: u64) -> String {
    format!("({verdict_count} verdicts came too fast to show)")
}

#[derive(Serialize)]
pub struct WatchedVerdict {
    #[serde(flatten)]
    record: VerdictRecord,
    trace_id: Option<String>,
}

impl From<VerdictRecord> for WatchedVerdict {
    fn from(record: VerdictRecord) -> Self {
        let trace_id =
            record.ask.as_ref().and_then(|request| request.traceparent.parse().map(Trace::id).ok());
        Self { record, trace_id }
    }
}

impl WatchedVerdict {
    pub fn format_text(&self) -> String {
        let record = self.record.clone();
        let (request, verdict) = (record.ask.unwrap_or_default(), record.verdict.unwrap_or_default());
        let outcome = if verdict.rule() == Rule::Mode { "would-refuse" } else { verdict.outcome().into() };
        let cause: &str = get_reason(&verdict).map_or(verdict.level().into(), Into::into);
        let (time, route) = (format_time(request.arrived_at), <&str>::from(request.route()));
        let (sender, operation) = (format_or_dash(&request.sender), format_or_dash(&request.operation));
        let message_id = &request.message_id;
        let line =
            format!("{time}  {outcome:12}  {cause:20}  {sender:32}  {route:9}  {operation:12}  {message_id}");
        escape_line(&line).into()
    }
}

fn get_reason(verdict: &Verdict) -> Option<Reason> {
    Some(verdict.reason()).filter(|&reason| reason != Reason::Unspecified)
}

#[cfg(test)]
mod tests {
    use doorkeep_proto::trust::v1::Outcome;
    use serde_json::json;

    use super::*;

    #[test]
    fn flat_explanation_has_every_field_of_the_verdict() {
        let verdict = Verdict { outcome: Outcome::Admit.into(), repeat: true, ..Verdict::default() };
        let flat =
            flatten_explanation(&Explanation { verdict: Some(verdict), ..Default::default() }).unwrap();
        assert_eq!((&flat["verdict"], &flat["repeat"]), (&json!("admit"), &json!(true)));
        let flat = flatten_explanation(&Explanation::default()).unwrap();
        assert_eq!([flat.get("verdict"), flat.get("repeat")], [Some(&Value::Null); 2]);
    }
}
