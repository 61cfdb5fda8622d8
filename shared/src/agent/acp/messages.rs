//! What an agent sends, as far as it is read.

use serde_json::Value;

use crate::agent::lenient::lenient_structs;

lenient_structs! {
    /// A request, a notification, or the reply to one of our requests.
    pub struct Message { id: Value, method: Option<String>, params: Params, result: Reply, error: Option<RpcError> }
    pub struct RpcError { code: i64, message: String, data: Value }
    #[serde(rename_all = "camelCase")]
    pub struct Params { update: Update, tool_call: Update, options: Vec<PermissionOption> }
    #[serde(rename_all = "camelCase")]
    pub struct PermissionOption { option_id: String, kind: String }
    #[serde(rename_all = "camelCase")]
    pub struct Update {
        session_update: String, content: Content, cost: Cost,
        tool_call_id: String, title: Option<String>, kind: Option<String>, status: String,
        raw_input: Value, raw_output: Value,
    }
    pub struct Content { text: String }
    pub struct Cost { amount: f64, currency: String }
    #[serde(rename_all = "camelCase")]
    pub struct Reply {
        protocol_version: u32, agent_info: AgentInfo, agent_capabilities: Capabilities,
        session_id: String, config_options: Option<Vec<ConfigOption>>,
        stop_reason: String, usage: Option<TurnUsage>,
    }
    pub struct AgentInfo { name: String }
    #[serde(rename_all = "camelCase")]
    pub struct Capabilities { prompt_capabilities: PromptCapabilities }
    pub struct PromptCapabilities { image: bool }
    pub struct ConfigOption { id: String, category: String, options: Vec<ConfigValue> }
    pub struct ConfigValue { value: String }
    #[serde(rename_all = "camelCase")]
    pub struct TurnUsage {
        input_tokens: u32, output_tokens: u32, total_tokens: u32,
        cached_read_tokens: u32, cached_write_tokens: u32,
    }
}
