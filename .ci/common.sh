# shellcheck shell=bash disable=SC2034
# Sourced by every step. A step runs at the top of the checkout, and writes only under $work, and
# under $plain: a build with no options, which steps share.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source packaging/debian.sh

top=$PWD
work=$top/build/ci/$(basename "$0")
plain=$top/build/ci/plain
mkdir -p "$work"

jobs=$(nproc)
export MAKEFLAGS="-s -j$jobs"
strict=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)

fail() {
    echo "$*" >&2
    exit 1
}

generate_configure() {
    need "${build_packages[@]}"
    [[ -f configure && -f Makefile.in ]] || quietly autoreconf --install
}

# configure OPTION...: prepares a build of the checkout in $work.
configure() {
    generate_configure
    quietly env --chdir="$work" "$top/configure" "$@"
}

build() {
    quietly make -C "$work" "$@"
}

# build_plain TARGET...
build_plain() {
    mkdir -p "$plain"
    if [[ ! -f $plain/Makefile || /var/lib/dpkg/status -nt $plain/config.status ]]; then
        work=$plain configure
    fi
    work=$plain build "$@"
}

# serves_malloc COMMAND...: it passes, and the drop-in reports that it has served it.
serves_malloc() {
    local report
    report=$(MTPOOL_STATS=json "$@" 2>&1) || fail "$report"$'\n'"failed: $*"
    [[ $report =~ \"refills\":\ *[1-9] ]] || fail "not served by the drop-in: $*"
}

run_cases() {
    build case-programs
    make -C "$work" check-cases
}

# must_report TEXT COMMAND...: the command holds a planted fault, and has to fail with TEXT.
# This is what shows that a check is able to fail.
must_report() {
    local output
    if output=$("${@:2}" 2>&1) || [[ $output != *"$1"* ]]; then
        fail "$output"$'\n'"the canary was not caught: expected '$1' from: ${*:2}"
    fi
    echo "canary caught: $1"
}

# scripts INTERPRETER: the tracked files whose first line names it.
scripts() {
    git ls-files | xargs awk -v name="$1" 'FNR == 1 && /^#!/ && $0 ~ name { print FILENAME }
        { nextfile }'
}

# configure_checked FLAGS OPTION...: asserts invariants and lock order, and has warnings as errors.
configure_checked() {
    configure CPPFLAGS=-DMTP_CHECKED CFLAGS="-g ${strict[*]} $1" "${@:2}"
}

# build_canary FLAG...: .ci/canary.c on the sanitized library in $work, which must keep the pool.
build_canary() {
    build libmtpool.la
    clang-22 -std=gnu23 -g -Iinclude -pthread "$@" .ci/canary.c "$work/.libs/libmtpool.a" -o "$work/canary"
    export MTPOOL_FORCE_MALLOC=0
    "$work/canary" || fail "the sanitized build does not run the real pool"
}

# quickstart ARGUMENT...: a command of the README, with gcc's warnings as errors.
quickstart() {
    local before
    before=$(git status --porcelain)
    CFLAGS="-g -O2 ${strict[*]}" CXXFLAGS="-g -O2 ${strict[*]}" ./quickstart "$@"
    [[ $(git status --porcelain) == "$before" ]] || fail "./quickstart $* changed git status"
}

run_stress() {
    build mtpool-stress
    quietly "$work/mtpool-stress" --duration 3 --threads 16 --live 2k --sizes 1-128:50,129-4k:1 \
        --cross 30 --turnover 20k --limit 64M
}

# recipe HEADING [NUMBER]: the first block of code under that heading of docs/building.md, or the one
# of that number.
recipe() {
    awk -v heading="^#+ $1\$" -v wanted="${2-1}" '/^```/ { fences++; code = !code; next }
        !code && /^#/ { inside = $0 ~ heading; fences = 0 }
        inside && fences == 2 * wanted - 1' "$top/docs/building.md" | grep .
}
