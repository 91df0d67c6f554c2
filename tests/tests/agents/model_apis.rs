//! The subset of each vendor's model API that its agent uses.

use serde_json::{Value, json};

use crate::mock_model::{Entry, ModelApi, Step};

pub static CLAUDE: ModelApi = ModelApi {
    path: "/v1/messages",
    entries: |request| {
        let from_user = iterate_items(&request["messages"]).filter(|message| message["role"] == "user");
        let parse_entry = |block: &Value| match block["type"] == "tool_result" {
            true => Entry::ToolResult(extract_text(&block["content"])),
            false => Entry::Prompt(extract_text(block)),
        };
        from_user.flat_map(|message| iterate_items(&message["content"])).map(parse_entry).collect()
    },
    events: |step, id| {
        let call = match step {
            Step::CallTool(tool, input) => Some((format!("mcp__doorkeep__{tool}"), input)),
            Step::RunCommand(command) => Some(("Bash".into(), json!({"command": command}))),
            Step::ReadFile(file) => Some(("Read".into(), json!({"file_path": file}))),
            Step::EndTurn => None,
        };
        let (block, delta, stop) = match call {
            Some((name, input)) => (
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                "tool_use",
            ),
            None => (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": "Done."}),
                "end_turn",
            ),
        };
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        let message = json!({"id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
        vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]
    },
};

/// Codex's model calls tools by emitting a script.
pub static CODEX: ModelApi = ModelApi {
    path: "/v1/responses",
    entries: |request| {
        let parse_entry = |item: &Value| match item.get("output") {
            Some(output) => Some(Entry::ToolResult(extract_text(output))),
            None => (item["role"] == "user").then(|| Entry::Prompt(extract_text(&item["content"]))),
        };
        iterate_items(&request["input"]).filter_map(parse_entry).collect()
    },
    events: |step, id| {
        let format_mcp_call = |tool, input: Value| {
            format!("text((await tools.mcp__doorkeep__{tool}({input})).content[0].text)")
        };
        let format_shell_call =
            |command| format!("text(await tools.exec_command({}))", json!({"cmd": command}));
        let script = match step {
            Step::CallTool(tool, input) => Some(format_mcp_call(tool, input)),
            Step::RunCommand(command) => Some(format_shell_call(command.to_owned())),
            Step::ReadFile(file) => Some(format!(
                "if (tools.exec_command) {} else {}",
                format_shell_call(format!("cat {file}")) + ";",
                format_mcp_call("read_file", json!({"path": file}))
            )),
            Step::EndTurn => None,
        };
        let item = script.map_or_else(
            || json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}),
            |script| json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": script}),
        );
        vec![
            json!({"type": "response.created", "response": {"id": id}}),
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": id}}),
        ]
    },
};

/// Iterates over an array, or over any other value as a single item.
fn iterate_items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn extract_text(content: &Value) -> String {
    iterate_items(content)
        .filter_map(|part| part.as_str().or(part["text"].as_str()))
        .collect::<Vec<_>>()
        .join("\n")
}
