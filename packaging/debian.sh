# shellcheck shell=bash disable=SC2034
# Sourced by ./quickstart and .ci/: the Debian packages that they need, and how to get them.

build_packages=(autoconf automake libtool make gcc libc6-dev)
test_packages=(g++ libcriterion-dev perl libjemalloc2 libmimalloc-dev)
bench_packages=(g++ python3 gnuplot-nox libjemalloc-dev libgoogle-perftools-dev libmimalloc-dev)
bench_packages+=(libboost-dev libapr1 time perl lua5.4 sqlite3 jq cmake git rocksdb-tools)
server_packages=(libevent-dev redis-tools)
test_packages+=("${server_packages[@]}" jq lowdown mandoc liblua5.4-dev libsqlite3-dev)
test_packages+=(python3-prometheus-client valgrind libtcmalloc-minimal4 golang-go google-perftools)
test_packages+=(clang-22 libclang-rt-22-dev)
bench_packages+=("${server_packages[@]}" mariadb-server-core mariadb-client-core sysbench wrk)
bench_packages+=(libvarnishapi3 libedit2 libncursesw6) # for varnish, which is only unpacked

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need PACKAGE...: installs those that are missing, and says so.
need() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here: assuming that you have what Debian calls: $*" >&2
        return
    fi
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing Debian packages: ${missing[*]}"
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        echo "That takes root, and there is no sudo. As root: apt-get install ${missing[*]}" >&2
        return 1
    fi
    # One unreachable source is no reason to stop: the install says if it mattered.
    quietly as_root apt-get update || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get --yes install --no-install-recommends "${missing[@]}"
}

# unpack PACKAGE FOLDER: puts its files in FOLDER/PACKAGE, where installing it would start a service.
unpack() {
    local package=$1 folder=$2
    [[ ! -d $folder/$package ]] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here: assuming that you have what Debian calls: $package" >&2
        return
    fi

    echo "Unpacking Debian's $package in $folder"
    if ! env --chdir="$folder" apt-get download "$package" &>/dev/null; then
        quietly as_root apt-get update || true
        quietly env --chdir="$folder" apt-get download "$package"
    fi
    dpkg --extract "$folder/$package"_*.deb "$folder/$package.part"
    rm "$folder/$package"_*.deb
    mv "$folder/$package.part" "$folder/$package"
}
