//! A low-overhead MCP client.

use std::{
    io::{BufRead, BufReader, Write},
    process::{ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::process::Process;

pub struct McpClient {
    server: Process,
    responses: BufReader<ChildStdout>,
}

impl McpClient {
    pub fn start(mut doorkeep: Command) -> Self {
        let mut server = doorkeep.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut mcp =
            Self { responses: BufReader::new(server.stdout.take().unwrap()), server: Process(server) };
        let client = json!({"name": "bench", "version": "0"});
        mcp.send_request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        mcp.write_message(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    pub fn call_tool(&mut self, tool: &str, arguments: Value) {
        let response = self.send_request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(response["result"]["isError"], false, "{response}");
    }

    fn send_request(&mut self, method: &str, params: Value) -> Value {
        self.write_message(
            json!({"jsonrpc": "2.0", "id": rand::random::<u32>(), "method": method, "params": params}),
        );
        serde_json::from_str(&(&mut self.responses).lines().next().unwrap().unwrap()).unwrap()
    }

    fn write_message(&self, message: Value) {
        self.server.0.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }
}
