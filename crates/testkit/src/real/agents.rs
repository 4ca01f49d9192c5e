//! The settings that point each real agent at the scripted model.

use std::{fs, path::Path};

use crate::{
    harness::{Device, Gateway, Stack},
    scripted_model::{KEY, ScriptedModel},
};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RealAgent {
    Codex,
    Claude,
    OpenCode,
    Gemini,
}

impl RealAgent {
    pub const ALL: [Self; 4] = [Self::Codex, Self::Claude, Self::OpenCode, Self::Gemini];

    pub fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::OpenCode => "opencode",
            Self::Gemini => "gemini",
        }
    }

    /// For `device agent add NAME -- COMMAND...`. Discovery could find an agent that the machine came with.
    pub fn command(self) -> Vec<String> {
        let (program, args): (_, &[_]) = match self {
            Self::Codex => ("codex-acp", &[]),
            Self::Claude => ("claude-agent-acp", &[]),
            Self::OpenCode => ("opencode", &["acp"]),
            Self::Gemini => ("gemini", &["--acp"]),
        };
        let program = super::tool(&format!("agents/node_modules/.bin/{program}"));
        [program.to_str().unwrap()].iter().chain(args).map(|&word| word.to_owned()).collect()
    }

    /// A gateway, and a device with this agent alone. The model must outlive the stack's use.
    pub async fn stack(self, model: &ScriptedModel, sandboxed: bool) -> Stack {
        self.stack_with(model, sandboxed, &[], |_| ()).await
    }

    /// `flags` are for `serve`, and `adjust` changes the device before it starts.
    pub async fn stack_with(
        self,
        model: &ScriptedModel,
        sandboxed: bool,
        flags: &[&str],
        adjust: impl FnOnce(&mut Device),
    ) -> Stack {
        let gateway = Gateway::start(flags).await;
        let mut device = Device::pair(&gateway, "Home PC").await;
        self.add_to(&mut device, model).await;
        if sandboxed {
            device.use_sandbox();
        }
        adjust(&mut device);
        device.home.run(&["device", "agent", "remove", "scripted"]).await;
        Stack::around(gateway, device).await
    }

    pub async fn add_to(self, device: &mut Device, model: &ScriptedModel) {
        let variables = self.configure(device.home.path(), &model.url);
        device.home.env.extend(variables.into_iter().map(|(name, value)| (name.to_owned(), value)));
        let command = self.command();
        let add = ["device", "agent", "add", self.name(), "--"]
            .into_iter()
            .chain(command.iter().map(String::as_str));
        device.home.run(&add.collect::<Vec<_>>()).await;
    }

    /// Writes its settings under `home`, and returns the variables that it needs. The settings allow
    /// everything, so that any asking is Longarm's doing.
    pub fn configure(self, home: &Path, model_url: &str) -> Vec<(&'static str, String)> {
        assert!(super::is_isolated(), "real agents run only in isolation");
        let write = |path: &str, text: String| {
            fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
            fs::write(home.join(path), text).unwrap();
        };
        let variables = match self {
            Self::Codex => {
                write(".codex/config.toml", include_str!("codex.toml").replace("MODEL_URL", model_url));
                vec![("OPENAI_API_KEY", KEY)]
            }
            Self::Claude => {
                let permissions = json!({ "allow": ["Bash", "Write"], "defaultMode": "acceptEdits" });
                write(".claude/settings.json", json!({ "permissions": permissions }).to_string());
                vec![
                    ("ANTHROPIC_BASE_URL", model_url),
                    ("ANTHROPIC_API_KEY", KEY),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                    ("DISABLE_TELEMETRY", "1"),
                    ("DISABLE_AUTOUPDATER", "1"),
                    ("ENABLE_TOOL_SEARCH", "false"),
                ]
            }
            Self::OpenCode => {
                let model = json!({
                    "limit": { "context": 100_000, "output": 4096 },
                    "modalities": { "input": ["text", "image"], "output": ["text"] },
                });
                let settings = json!({
                    "model": "mock/m1", "enabled_providers": ["mock"], "autoupdate": false, "share": "disabled",
                    "permission": { "bash": "allow" }, "agent": { "build": { "permission": { "bash": { "cat *": "allow" } } } },
                    "provider": { "mock": {
                        "npm": "@ai-sdk/openai-compatible",
                        "options": { "baseURL": format!("{model_url}/v1"), "apiKey": "{env:OPENAI_API_KEY}" },
                        "models": { "m1": model, "m2": model },
                    } },
                });
                write(".config/opencode/opencode.json", settings.to_string());
                vec![
                    ("OPENAI_API_KEY", KEY),
                    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                    ("OPENCODE_DISABLE_CLAUDE_CODE", "1"),
                    // It asks npm for a package at every start, and a quick 404 satisfies it.
                    ("npm_config_registry", model_url),
                ]
            }
            Self::Gemini => {
                let settings = json!({
                    "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
                    "privacy": { "usageStatisticsEnabled": false },
                    "telemetry": { "enabled": false },
                    "tools": { "allowed": ["run_shell_command", "write_file"] },
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "model": { "name": "gemini-2.5-flash" },
                });
                write(".gemini/settings.json", settings.to_string());
                vec![("GOOGLE_GEMINI_BASE_URL", model_url), ("GEMINI_API_KEY", KEY)]
            }
        };
        variables.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
    }
}
