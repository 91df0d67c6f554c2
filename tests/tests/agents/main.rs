//! Real agents and a real MCP client. `make test-agents` installs them, and runs these tests with
//! an empty environment in a network namespace that has only loopback.

mod mcp;
mod mock_model;
mod model_apis;
mod presets;
