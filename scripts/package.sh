#!/bin/sh
# Writes an archive and a wheel for this system to dist/, or to the folder given. It needs Rust and Python 3,
# and on Linux `pip install cargo-zigbuild`.
set -eu
cd "$(dirname "$0")/.."
out=${1:-dist}
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
machine=$(uname -m)
profile=${SB_PROFILE:-release}
case $(uname -s) in
    Linux)
        # Linked against the glibc of 2012, it runs on every later one. A static glibc would still load
        # the host's modules for a look-up, and crash on them.
        system=linux target=$machine-unknown-linux-gnu tag=manylinux_2_17_$machine
        command -v cargo-zigbuild > /dev/null || { echo 'Run this first: pip install cargo-zigbuild' >&2 && exit 1; }
        cargo zigbuild --locked --profile "$profile" --bin sb --target "$target.2.17"
        ;;
    Darwin)
        system=macos target='' tag=macosx_11_0_$machine
        cargo build --locked --profile "$profile" --bin sb
        ;;
    *) echo 'sb runs on Linux and macOS.' >&2 && exit 1 ;;
esac

stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
name=sb-cockpit-$version-$system-$machine
mkdir -p "$out" "$stage/$name/bin"
cp "${CARGO_TARGET_DIR:-target}/$target/$(echo "$profile" | sed 's/^dev$/debug/')/sb" "$stage/$name/bin"
cp README.md CHANGELOG.md LICENSE "$stage/$name"
cp -R docs "$stage/$name"
(
    cd "$stage/$name"
    mkdir -p share/bash-completion/completions share/zsh/site-functions share/fish/vendor_completions.d
    bin/sb completions bash > share/bash-completion/completions/sb
    bin/sb completions zsh > share/zsh/site-functions/_sb
    bin/sb completions fish > share/fish/vendor_completions.d/sb.fish
    bin/sb man share/man/man1
)
tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
echo "$out/$name.tar.gz"
python3 scripts/make_wheel.py "$stage/$name" "$out" "$version" "$tag"
