# shellcheck shell=bash
# Sourced by ./quickstart and .ci/: installs Debian packages.

# shellcheck disable=SC2034
build_packages=(autoconf automake libtool make gcc libc6-dev)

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
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}
