//! A local MCP server in shell, named `local`.
//!
//! Its tool `crash` exits and its tool `hang` never answers. In the device's folder it writes its process id to `pid`,
//! and a line to `calls` for each call.

use serde_json::{Value, json};

use crate::harness::Device;

const SERVER: &str = r#"
cd project
echo $$ >pid
while read -r line; do
    id=${line#*'"id":'}
    case $line in
        *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
        *'"tools/list"'*) result=$(cat tools.json) ;;
        *'"crash"'*) echo "out of luck" >&2; exit 1 ;;
        *'"hang"'*) echo hanging >>calls; continue ;;
        *'"tools/call"'*) echo "$GREETING" >>calls; result=$(cat result.json) ;;
        *) continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%[!0-9]*}" "$result"
done"#;

/// `flags` are for `device mcp add`.
pub async fn add(device: &Device, flags: &[&str]) {
    let add =
        [&["device", "mcp", "add", "local", "--env", "GREETING=hi"], flags, &["--", "sh", "-c", SERVER]];
    device.home.run(&add.concat()).await;
}

/// Sets the tools that it lists.
pub fn offer(device: &Device, names: impl IntoIterator<Item = String>) {
    let tool = |name| json!({ "name": name, "description": "Does it. ".repeat(20), "inputSchema": { "type": "object" } });
    device
        .write("tools.json", json!({ "tools": names.into_iter().map(tool).collect::<Vec<_>>() }).to_string());
}

/// Sets the result of every call.
pub fn answer(device: &Device, result: Value) {
    device.write("result.json", result.to_string());
}
