#!/bin/sh
# Runs the rig's scenarios against the newest release of each agent, where `.ci/run` uses pinned ones.
# Run `.ci/install` first, for Node. The releases take about 4 GB, in SB_NEWEST or the cache folder.
#
#     scripts/check-newest-agents.sh [install | AGENT]
set -eu
cd "$(dirname "$0")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}
newest=${SB_NEWEST:-$cache/sb-newest}
SB_TEST_SHARED=$(cd "${SB_TEST_SHARED:-../shared}" && pwd)
PATH=$cache/sb-node/bin:$PATH
export SB_TEST_SHARED

# Installs each package of one of the rig's lists at its newest. One that fails is named, and fails its tests.
install_newest() {
    list=$SB_TEST_SHARED/tools/agent-rig/$1
    mkdir -p "$2"
    # The list's own scripts stay, and its pinned versions go.
    node -p "JSON.stringify({scripts: require('$list').scripts})" > "$2/package.json"
    packages=$(node -p "const it = require('$list'); Object.keys({...it.dependencies, ...it.optionalDependencies}).join(' ')")
    for package in $packages; do
        if npm install --prefix "$2" --no-audit --no-fund --no-package-lock "$package@latest" > "$2/npm.log" 2>&1; then
            echo "$package $(node -p "require('$2/node_modules/$package/package.json').version")"
        else
            echo "$package cannot be installed: $(grep -v 'complete log' "$2/npm.log" | tail -n 1)"
        fi
    done
    npm run --prefix "$2" --if-present --silent postinstall
}

# The tests find these folders beside the first, as `.ci/install` lays them out.
install_newest package.json "$newest/sb-rig"
install_newest more/package.json "$newest/sb-rig-more"
install_newest opencode2/package.json "$newest/sb-rig-opencode2"
ln -sfn "$cache/sb-node" "$newest/sb-node"
[ "${1:-}" != install ] || exit 0

export RIG_NODE_MODULES="$newest/sb-rig/node_modules"
export SB_TEST_ALL_SCENARIOS=1
cargo test --test it -- --ignored --test-threads 2 "sources::scenarios::${1:-}"
