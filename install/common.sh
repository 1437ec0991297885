# Shared by `setup` and `test`: makes the virtual environment that spoc runs from.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '==> %s\n' "$*"; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }

PATH=$PATH:${HOME:-}/.cargo/bin
command -v cargo >/dev/null || fail "cargo is not on the PATH; install Rust 1.95 or later (https://rustup.rs)"
command -v python3 >/dev/null || fail "python3 is not on the PATH; install Python 3.10 or later"

# evcxr infers types from them. Only these three crates are kept: the whole library cannot be analysed offline.
rust_sources() {
    local version target=${XDG_DATA_HOME:-$HOME/.local/share}/spoc/rust-src library
    version=$(rustc --version | cut -d' ' -f2)
    [ "$(cat "$target/version" 2>/dev/null)" != "$version" ] || return 0
    say "copying the sources of Rust's standard library to $target"
    library=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    if ! [ -d "$library" ] && ! rustup component add rust-src 2>/dev/null; then
        library=.venv/rust-src/lib/rustlib/src/rust/library
        rm -rf .venv/rust-src
        micromamba create -q -y -p "$PWD/.venv/rust-src" -c conda-forge "rust-src=$version" || return 1
    fi
    rm -rf "$target"
    for crate in core alloc std; do
        mkdir -p "$target/$crate" && cp -RL "$library/$crate/src" "$target/$crate/" || return 1
    done
    echo "$version" >"$target/version"
}

# Takes pip's arguments.
python_packages() {
    [ -x .venv/bin/pip ] || python3 -m venv .venv
    say "installing Python packages in .venv"
    .venv/bin/pip install --quiet --disable-pip-version-check "$@"
    export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
}

has_device() { target/release/spoc devices --json --only "$1" | grep '"selector"' >/dev/null; }

build_wheel() {
    rm -rf target/wheels
    CARGO_TARGET_DIR=$PWD/target pip wheel --quiet --no-deps --no-build-isolation --wheel-dir target/wheels .
}
