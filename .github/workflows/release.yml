# Push a tag that names the workspace's version, such as v0.1.0. Every job is safe to run again.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  NAME: toolrack-server

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  binary:
    strategy:
      matrix:
        include:
          # In an older Debian, so that the binary runs with an older glibc too.
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu, container: "rust:1-bookworm" }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install
      - run: cargo build --release --locked --package "$NAME"
      - name: Check that the tag names this version
        run: test "$("target/release/$NAME$SUFFIX" --version | sed 's/.* //')" = "${GITHUB_REF_NAME#v}"
      - name: Call a tool over stdio
        run: .ci/call-over-stdio "target/release/$NAME$SUFFIX"
      - name: Pack
        run: |
          mkdir "$NAME-$TARGET"
          cp "target/release/$NAME$SUFFIX" README.md LICENSE-APACHE LICENSE-MIT .env.example "$NAME-$TARGET"
          tar -czf "$NAME-$TARGET.tar.gz" "$NAME-$TARGET"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: ${{ env.NAME }}-${{ matrix.target }}.tar.gz
          overwrite: true

  crates:
    needs: [checks, binary]
    runs-on: ubuntu-latest
    # Each new crate after the fifth waits ten minutes.
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install
      - run: .ci/publish
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}

  release:
    needs: [checks, binary]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Write the bundle and the registry's entry
        run: |
          for archive in ./*.tar.gz; do tar -xzf "$archive"; done
          linux=./$NAME-x86_64-unknown-linux-gnu/$NAME
          "$linux" bundle "$NAME.mcpb" --binary "$linux" \
            --binary "./$NAME-aarch64-apple-darwin/$NAME" --binary "./$NAME-x86_64-pc-windows-msvc/$NAME.exe"
          "$linux" server-json --bundle "$NAME.mcpb" --repository "https://github.com/$GITHUB_REPOSITORY" >server.json
          sha256sum -- *.tar.gz *.mcpb >SHA256SUMS
      - name: Release
        run: |
          # A draft until it has every file. Once it is out, its files never change.
          case $(gh release view "$GITHUB_REF_NAME" --json isDraft --jq .isDraft || true) in
            false) exit 0 ;;
            "") gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ;;
          esac
          gh release upload "$GITHUB_REF_NAME" --clobber ./*.tar.gz ./*.mcpb server.json SHA256SUMS
          gh release edit "$GITHUB_REF_NAME" --draft=false
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
