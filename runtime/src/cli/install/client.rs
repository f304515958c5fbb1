//! Where each client keeps its list of servers, and the format of an entry there.

use std::{env, path::PathBuf};

use anyhow::{Context, Result, bail};
use clap::{ValueEnum, builder::PossibleValue};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Codex,
    Gemini,
}

use Client::*;

impl ValueEnum for Client {
    fn value_variants<'a>() -> &'a [Self] {
        &[ClaudeDesktop, ClaudeCode, Cursor, VsCode, Codex, Gemini]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            ClaudeDesktop => "claude-desktop",
            ClaudeCode => "claude-code",
            Cursor => "cursor",
            VsCode => "vscode",
            Codex => "codex",
            Gemini => "gemini",
        }))
    }
}

impl Client {
    pub fn title(self) -> &'static str {
        match self {
            ClaudeDesktop => "Claude Desktop",
            ClaudeCode => "Claude Code",
            Cursor => "Cursor",
            VsCode => "VS Code",
            Codex => "Codex",
            Gemini => "Gemini CLI",
        }
    }

    pub fn user_file(self) -> Result<PathBuf> {
        let home = || env::home_dir().context("Cannot find your home folder.");
        let moved = |variable| folder_in(variable).map_or_else(home, Ok);
        let apps = || match env::consts::OS {
            "windows" => folder_in("APPDATA").context("APPDATA is not set."),
            "macos" => Ok(home()?.join("Library/Application Support")),
            _ => folder_in("XDG_CONFIG_HOME").map_or_else(|| Ok(home()?.join(".config")), Ok),
        };
        Ok(match self {
            ClaudeDesktop => packaged_claude_desktop()
                .map_or_else(|| apps().map(|apps| apps.join("Claude")), Ok)?
                .join("claude_desktop_config.json"),
            ClaudeCode => moved("CLAUDE_CONFIG_DIR")?.join(".claude.json"),
            Cursor => home()?.join(".cursor/mcp.json"),
            VsCode => apps()?.join("Code/User/mcp.json"),
            Codex => folder_in("CODEX_HOME")
                .map_or_else(|| home().map(|home| home.join(".codex")), Ok)?
                .join("config.toml"),
            Gemini => moved("GEMINI_CLI_HOME")?.join(".gemini/settings.json"),
        })
    }

    pub fn project_file(self) -> Result<PathBuf> {
        Ok(PathBuf::from(match self {
            ClaudeDesktop => {
                bail!("Claude Desktop has no file for a project. Leave out --project.")
            }
            ClaudeCode => ".mcp.json",
            Cursor => ".cursor/mcp.json",
            VsCode => ".vscode/mcp.json",
            Codex => ".codex/config.toml",
            Gemini => ".gemini/settings.json",
        }))
    }

    /// The top-level key that holds the servers.
    pub fn section(self) -> &'static str {
        match self {
            VsCode => "servers",
            Codex => "mcp_servers",
            ClaudeDesktop | ClaudeCode | Cursor | Gemini => "mcpServers",
        }
    }

    pub fn stdio_entry(self, command: &str, args: &[String]) -> Value {
        match self {
            ClaudeCode | Cursor | VsCode => {
                json!({ "type": "stdio", "command": command, "args": args })
            }
            ClaudeDesktop | Codex | Gemini => json!({ "command": command, "args": args }),
        }
    }

    /// The client reads the token from the variable `token`, so that the file holds no secret.
    pub fn http_entry(self, url: &str, token: Option<&str>) -> Result<Value> {
        let mut entry = match self {
            ClaudeDesktop => bail!(
                "Claude Desktop's file takes no URL. Add the server in its settings, as a custom connector."
            ),
            ClaudeCode | VsCode => json!({ "type": "http", "url": url }),
            Cursor | Codex => json!({ "url": url }),
            Gemini => json!({ "httpUrl": url }),
        };
        let bearer = |reference| json!({ "Authorization": format!("Bearer ${{{reference}}}") });
        match (token, self) {
            (None, _) => {}
            (Some(name), Codex) => entry["bearer_token_env_var"] = name.into(),
            (Some(name), Cursor | VsCode) => entry["headers"] = bearer(format!("env:{name}")),
            (Some(name), _) => entry["headers"] = bearer(name.to_owned()),
        }
        Ok(entry)
    }

    /// Whether the client would take part of `text` for a variable, and replace it.
    pub fn expands(self, text: &str) -> bool {
        match self {
            ClaudeDesktop | Codex => false,
            ClaudeCode | Cursor | VsCode => text.contains("${"),
            Gemini => text.contains('$') || (cfg!(windows) && text.matches('%').count() > 1),
        }
    }

    pub fn next_step(self, project: bool) -> &'static str {
        match (self, project) {
            (ClaudeDesktop, _) => "Quit Claude Desktop and open it again.",
            (ClaudeCode, false) => "`claude mcp list` shows it.",
            (ClaudeCode, true) => "Claude Code asks you to approve it when it starts here.",
            (Cursor, _) => "Cursor's MCP settings show it.",
            (VsCode, _) => "The command MCP: List Servers shows it.",
            (Codex, false) => "`codex mcp list` shows it.",
            (Codex, true) => "`codex mcp list` shows it, once Codex trusts this folder.",
            (Gemini, _) => "`gemini mcp list` shows it, and starts it in a folder that you trust.",
        }
    }
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// Windows gives an MSIX package its own copy of `APPDATA`, and the app reads only that.
fn packaged_claude_desktop() -> Option<PathBuf> {
    let packages = folder_in("LOCALAPPDATA").filter(|_| cfg!(windows))?;
    let folder = packages.join(r"Packages\Claude_pzs8sxrjxfjjc\LocalCache\Roaming\Claude");
    folder.is_dir().then_some(folder)
}
