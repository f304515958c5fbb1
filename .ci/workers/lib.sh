# shellcheck shell=bash
# The tools that build and run a Worker, for .ci/checks/workers and the benchmark. Source .ci/lib.sh first.

# workers_toolchain: installs them, once, and puts them on PATH. worker-build would download
# wasm-bindgen, wasm-opt and esbuild by itself, so it is told where ours are.
workers_toolchain() {
  # conda-forge has no WebAssembly library for the Rust of rust-toolchain.toml.
  # shellcheck disable=SC2154
  local rust=1.96.0 built=$tools/wasm-tools project=$PWD/.ci/workers bindgen
  bindgen=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p}' Cargo.lock)
  # Unoptimised, they compile in a fraction of the time and are still quick enough.
  # shellcheck disable=SC2154
  local install=(env CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR="$scratch/tools"
    cargo install --quiet --debug --locked --force --root "$built")
  [ "$("$built/bin/wasm-bindgen" --version 2>/dev/null)" = "wasm-bindgen $bindgen" ] ||
    "${install[@]}" "wasm-bindgen-cli@$bindgen" --no-default-features --bin wasm-bindgen
  [ "$("$built/bin/worker-build" --version 2>/dev/null)" = 0.8.7 ] ||
    "${install[@]}" worker-build@0.8.7 --bin worker-build

  conda_install node nodejs
  conda_install wasm "rust=$rust" "rust-std-wasm32-unknown-unknown=$rust" binaryen
  if ! cmp -s "$project/package-lock.json" "$project/node_modules/.installed"; then
    (cd "$project" && npm ci --loglevel=error >&2)
    cp "$project/package-lock.json" "$project/node_modules/.installed"
  fi
  PATH=$built/bin:$project/node_modules/.bin:$PATH
  export WASM_BINDGEN_BIN=$built/bin/wasm-bindgen WASM_OPT_BIN=$tools/wasm/bin/wasm-opt
  export ESBUILD_BIN=$project/node_modules/.bin/esbuild
  export CARGO_TARGET_DIR=$PWD/target/workers CARGO_PROFILE_DEV_DEBUG=false
  # Wrangler then asks nobody for updates or for request metadata, and reports nothing.
  export WRANGLER_HIDE_BANNER=true CLOUDFLARE_CF_FETCH_ENABLED=false WRANGLER_SEND_METRICS=false \
    WRANGLER_SEND_ERROR_REPORTS=false WRANGLER_LOG_PATH=$scratch/wrangler.log XDG_CONFIG_HOME=$scratch/config
}
