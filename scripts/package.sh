#!/bin/sh
# Writes an archive and a wheel for this system to dist/, or to the folder given. It needs Rust, a C compiler and Python 3.
set -eu
cd "$(dirname "$0")/.."
out=${1:-dist}
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
machine=$(uname -m)
case $(uname -s) in
    # Linked statically, it runs on any distribution.
    Linux) system=linux flags=-Ctarget-feature=+crt-static tags="manylinux_2_17_$machine musllinux_1_1_$machine" ;;
    Darwin) system=macos flags='' tags=macosx_11_0_$machine ;;
    *) echo 'sb runs on Linux and macOS.' >&2 && exit 1 ;;
esac
profile=${SB_PROFILE:-release}
# shellcheck disable=SC2086
cargo rustc --locked --profile "$profile" --bin sb -- $flags

stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
name=sb-cockpit-$version-$system-$machine
mkdir -p "$out" "$stage/$name/bin"
cp "${CARGO_TARGET_DIR:-target}/$(echo "$profile" | sed 's/^dev$/debug/')/sb" "$stage/$name/bin"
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
# shellcheck disable=SC2086
python3 scripts/make_wheel.py "$stage/$name" "$out" "$version" $tags
