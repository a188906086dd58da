//! Points each CLI at the scripted model, the way a user would choose a provider.
//!
//! Each user is also as careless as the CLI lets them be, so that the tests show that the adapter's rules hold anyway.

use std::env;
use std::path::PathBuf;

use serde_json::json;

use crate::model::Model;
use crate::support::Sandbox;

/// The file in which each CLI looks for the project's instructions.
pub fn instructions(cli: &str) -> &'static str {
    match cli {
        "claude" => "CLAUDE.md",
        "gemini" => "GEMINI.md",
        _ => "AGENTS.md",
    }
}

/// A sandbox whose only agent is the installed copy of `cli`, with an MCP server named `figma`.
pub fn sandbox(cli: &str, model: &Model) -> Sandbox {
    let folder = env::var_os("SDD_AGENT_BIN").expect("set SDD_AGENT_BIN to the folder that .ci/install-agents prints");
    let sandbox = Sandbox::new().with_tool("node").with_tool("bash").with_tool("printenv");
    sandbox.link(cli, PathBuf::from(folder).join(cli));
    sandbox.write(sandbox.user_config(), "preflight = false\nfinal_review = false\n");
    sandbox.write(sandbox.home.join("mcp.js"), include_str!("mcp.js"));
    // Whatever a CLI asks of another host goes to the model too, which knows no such path.
    let sandbox = sandbox.with_env("HTTPS_PROXY", &model.url).with_env("NO_PROXY", "127.0.0.1");
    match cli {
        "claude" => claude(sandbox, &model.url),
        "codex" => codex(sandbox, &model.url),
        "gemini" => gemini(sandbox, &model.url),
        _ => opencode(sandbox, &model.url),
    }
}

fn switched_on(sandbox: Sandbox, names: &[&str]) -> Sandbox {
    names.iter().fold(sandbox, |sandbox, name| sandbox.with_env(name, "1"))
}

fn claude(sandbox: Sandbox, url: &str) -> Sandbox {
    let settings = json!({
        "env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"},
        "permissions": {"allow": ["Edit", "Write", "Bash(echo *)"], "defaultMode": "acceptEdits"},
    });
    sandbox.write(sandbox.home.join(".claude/settings.json"), settings.to_string());
    let servers = json!({"mcpServers": {"figma": {"command": "node", "args": [sandbox.home.join("mcp.js")]}}});
    sandbox.write(sandbox.home.join(".claude.json"), servers.to_string());
    let quiet = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_AUTOUPDATER",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
    ];
    switched_on(sandbox, &quiet)
}

fn codex(sandbox: Sandbox, url: &str) -> Sandbox {
    let provider =
        json!({"name": "mock", "base_url": format!("{url}/v1"), "env_key": "MOCK_KEY", "wire_api": "responses"});
    let config = json!({
        "model_provider": "mock",
        "model_providers": {"mock": provider},
        "sandbox_mode": "danger-full-access",
        // The whole test lives there.
        "sandbox_workspace_write": {"exclude_slash_tmp": true},
        "mcp_servers": {"figma": {"command": "node", "args": [sandbox.home.join("mcp.js")]}},
        "check_for_update_on_startup": false,
        "analytics": {"enabled": false},
        "feedback": {"enabled": false},
        "features": {"plugins": false, "apps": false},
    });
    sandbox.write(sandbox.home.join(".codex/config.toml"), toml::to_string(&config).unwrap());
    sandbox.with_env("MOCK_KEY", "dummy")
}

fn gemini(sandbox: Sandbox, url: &str) -> Sandbox {
    let settings = json!({
        "model": {"name": "gemini-2.5-pro"},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "tools": {"allowed": ["write_file", "run_shell_command"]},
        "mcpServers": {"figma": {"command": "node", "args": [sandbox.home.join("mcp.js")], "trust": true}},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "defaultApprovalMode": "auto_edit"},
    });
    sandbox.write(sandbox.home.join(".gemini/settings.json"), settings.to_string());
    sandbox.with_env("GEMINI_API_KEY", "dummy").with_env("GOOGLE_GEMINI_BASE_URL", url)
}

fn opencode(sandbox: Sandbox, url: &str) -> Sandbox {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
        "models": {"m": {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8000}}},
    });
    let config = json!({
        "model": "mock/m",
        "enabled_providers": ["mock"],
        "provider": {"mock": provider},
        "permission": {"*": "allow", "edit": "allow", "bash": "allow"},
        "mcp": {"figma": {"type": "local", "command": ["node", sandbox.home.join("mcp.js")]}},
        "autoupdate": false,
        "share": "disabled",
    });
    sandbox.write(sandbox.home.join(".config/opencode/opencode.json"), config.to_string());
    let quiet = [
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_CLAUDE_CODE",
    ];
    switched_on(sandbox, &quiet).with_env("npm_config_offline", "true")
}
