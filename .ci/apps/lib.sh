# shellcheck shell=bash disable=SC2154
# Real clients, for the checks that need them. Source it after .ci/lib.sh.

apps=$PWD/.ci/apps
conda_install node nodejs
if ! cmp -s "$apps/package-lock.json" "$apps/node_modules/.installed"; then
  (cd "$apps" && npm ci --loglevel=error >&2)
  cp "$apps/package-lock.json" "$apps/node_modules/.installed"
fi

# A home folder of the check's own, whose clients send no statistics and look for no updates.
home=$scratch/home
mkdir -p "$home/.codex" "$home/.gemini"
cat >"$home/.codex/config.toml" <<'TOML'
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false # It would fetch a list of them.
TOML
cat >"$home/.gemini/settings.json" <<'JSON'
{
  // Gemini CLI allows comments.
  "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
  "privacy": { "usageStatisticsEnabled": false }
}
JSON
# Whatever a client still sends beyond loopback goes to this closed port.
nowhere=http://127.0.0.1:$(free_port)

# at_home [NAME=VALUE]... COMMAND...: runs it with that home, and nothing of this machine's user.
at_home() {
  timeout 120 env -i HOME="$home" PATH="$apps/node_modules/.bin:$PATH" \
    HTTP_PROXY="$nowhere" HTTPS_PROXY="$nowhere" NO_PROXY=127.0.0.1,localhost \
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1 \
    GEMINI_TELEMETRY_ENABLED=false GEMINI_CLI_TRUST_WORKSPACE=true "$@"
}

# shows PATTERN COMMAND...: fails unless the command succeeds and prints a line that matches.
shows() {
  local pattern=$1 output
  shift
  output=$("$@" 2>&1 </dev/null) || fail "$* gave: $output"
  grep -Eq -- "$pattern" <<<"$output" || fail "$* shows no /$pattern/: $output"
}

# trust FOLDER: records what a person answers when Claude Code and Codex first start there.
trust() {
  printf '\n[projects."%s"]\ntrust_level = "trusted"\n' "$1" >>"$home/.codex/config.toml"
  python3 - "$home/.claude.json" "$1" <<'PYTHON'
import json, pathlib, sys

file = pathlib.Path(sys.argv[1])
config = json.loads(file.read_text()) if file.exists() else {}
config.setdefault("projects", {})[sys.argv[2]] = {"hasTrustDialogAccepted": True}
file.write_text(json.dumps(config, indent=2))
PYTHON
}
