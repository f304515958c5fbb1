# shellcheck shell=bash
# Shared by the checks: a scratch folder, installed tools, and processes that end with the check.

tools=${TOOLRACK_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/toolrack-ci}
scratch=$(mktemp -d)
started=()

finish() {
  local pid
  for pid in "${started[@]}"; do kill "$pid" 2>/dev/null || true; done
  wait 2>/dev/null || true
  rm -rf "$scratch"
}
trap finish EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# start COMMAND...: runs it in the background until the check ends; its id is in $!.
start() {
  "$@" &
  started+=("$!")
}

# conda_install NAME PACKAGE...: installs from conda-forge, once, and puts the programs on PATH.
conda_install() {
  local prefix=$tools/$1
  shift
  [ -d "$prefix/bin" ] || micromamba create -q -y -p "$prefix" -c conda-forge "$@" >&2
  PATH=$prefix/bin:$PATH
}

# apt_install PROGRAM PACKAGE...: installs from Debian unless PROGRAM is on PATH.
apt_install() {
  command -v "$1" >/dev/null && return
  shift
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

# node_project: installs .ci/node, again only when its lockfile changes, and puts Node and the
# project's programs on PATH. Node runs its scripts as they are: `node .ci/node/NAME.ts`.
node_project() {
  conda_install node nodejs
  local project=$PWD/.ci/node
  if ! cmp -s "$project/package-lock.json" "$project/node_modules/.installed"; then
    (cd "$project" && npm ci --loglevel=error >&2)
    cp "$project/package-lock.json" "$project/node_modules/.installed"
  fi
  PATH=$project/node_modules/.bin:$PATH
}

# python_project [FILE NAME]: the same for .ci/python/requirements.txt, or for FILE, in a virtual environment.
# shellcheck disable=SC2120
python_project() {
  local wanted=${1:-.ci/python/requirements.txt} venv=$tools/${2:-python}
  if ! cmp -s "$wanted" "$venv/.installed"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check -r "$wanted" >&2
    cp "$wanted" "$venv/.installed"
  fi
  PATH=$venv/bin:$PATH
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# wait_for_port PORT: waits up to 30 seconds for a listener on loopback.
wait_for_port() {
  for _ in $(seq 300); do
    (: </dev/tcp/127.0.0.1/"$1") 2>/dev/null && return
    sleep 0.1
  done
  fail "nothing listens on port $1"
}

# Postgres and PgBouncer refuse to run as root.
as_database_user=()
[ "$(id -u)" != 0 ] || as_database_user=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)

# give_to_database FILE...: makes files in $scratch, such as a TLS key, private to that user.
give_to_database() {
  chmod go= "$@"
  [ "$(id -u)" = 0 ] || return 0
  chmod 755 "$scratch"
  chown nobody "$@"
}

# start_postgres [ARGUMENT...]: starts a throwaway Postgres on loopback, with these further arguments.
# Sets $postgres_url, which has no path, $postgres_port, and $postgres_password for the user toolrack.
# shellcheck disable=SC2120
start_postgres() {
  local tools=$tools home
  # No other user can read root's tools.
  [ "$(id -u)" != 0 ] || tools=$scratch/tools
  # EXPLAIN (GENERIC_PLAN) needs 16.
  conda_install postgres 'postgresql>=16'

  home=$(mktemp -d -p "$scratch")
  postgres_password=$(python3 -c 'import secrets; print(secrets.token_hex(16))')
  echo "$postgres_password" >"$home/password"
  give_to_database "$home" "$home/password"
  # Under the C locale Postgres folds the case of ASCII alone, so nothing can be leaning on it.
  "${as_database_user[@]}" env -C "$home" initdb --pgdata data --username toolrack --pwfile password \
    --auth scram-sha-256 --encoding UTF8 --locale C --no-sync >/dev/null
  postgres_port=$(free_port)
  start "${as_database_user[@]}" env -C "$home" postgres -D data -h 127.0.0.1 -p "$postgres_port" -k '' \
    -c max_connections=400 "$@" 2>"$home/log"
  # shellcheck disable=SC2034
  postgres_url=postgres://toolrack:$postgres_password@127.0.0.1:$postgres_port
  for _ in $(seq 300); do
    pg_isready -q -h 127.0.0.1 -p "$postgres_port" && return
    sleep 0.1
  done
  fail "Postgres did not start: $(cat "$home/log")"
}

# start_pgbouncer [LINE...]: puts PgBouncer in front of that Postgres, in transaction mode and
# otherwise with its default settings or these lines. Sets $pgbouncer_url, which has no path.
# shellcheck disable=SC2120
start_pgbouncer() {
  local home port
  PATH=$PATH:/usr/sbin
  apt_install pgbouncer pgbouncer
  home=$(mktemp -d -p "$scratch")
  port=$(free_port)
  echo "\"toolrack\" \"$postgres_password\"" >"$home/users"
  printf '%s\n' '[databases]' "* = host=127.0.0.1 port=$postgres_port" \
    '[pgbouncer]' 'listen_addr = 127.0.0.1' "listen_port = $port" 'unix_socket_dir =' \
    'auth_type = scram-sha-256' 'auth_file = users' 'pool_mode = transaction' "$@" >"$home/pgbouncer.ini"
  give_to_database "$home" "$home/users" "$home/pgbouncer.ini"
  start "${as_database_user[@]}" env -C "$home" pgbouncer pgbouncer.ini 2>"$home/log"
  wait_for_port "$port"
  # shellcheck disable=SC2034
  pgbouncer_url=postgres://toolrack:$postgres_password@127.0.0.1:$port
}

# test_program FOLDER: prints the path of that crate's tests/it, as `cargo test --workspace` built it.
test_program() {
  cargo test --workspace --test it --no-run --message-format json-render-diagnostics | python3 -c '
import json, os, sys
for message in map(json.loads, sys.stdin):
    if message.get("executable") and os.path.samefile(message["target"]["src_path"], sys.argv[1]):
        print(message["executable"])' "$1/tests/it/main.rs"
}

# run_tests FOLDER [ARGUMENT...]: runs that program.
run_tests() {
  env -C "$1" "$(test_program "$1")" "${@:2}"
}

# use_outside_target: for packages outside the workspace. They share the dependencies that the
# scaffolder's tests have built.
use_outside_target() {
  export CARGO_TARGET_DIR=$PWD/target/tmp/scaffolded CARGO_PROFILE_DEV_DEBUG=false
}

# start_nginx PORT REPLICA_PORT REPLICA_PORT: sends each request to the next replica, in turn.
start_nginx() {
  apt_install nginx nginx-light
  cat >"$scratch/nginx.conf" <<CONF
daemon off;
master_process off;
pid $scratch/nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path $scratch/body;
  proxy_temp_path $scratch/proxy;
  fastcgi_temp_path $scratch/fastcgi;
  uwsgi_temp_path $scratch/uwsgi;
  scgi_temp_path $scratch/scgi;
  upstream toolrack {
    server 127.0.0.1:$2 max_fails=0;
    server 127.0.0.1:$3 max_fails=0;
    keepalive 32;
  }
  server {
    listen 127.0.0.1:$1;
    location / {
      proxy_pass http://toolrack;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header Host \$host;
      proxy_set_header X-Forwarded-For \$remote_addr;
    }
  }
}
CONF
  start nginx -e "$scratch/nginx.log" -c "$scratch/nginx.conf"
  wait_for_port "$1"
}
