#!/bin/bash
# with_server.sh SERVER SCRIPT: starts the server on a free port, and runs the script against it.
set -euo pipefail

[[ -x $1 ]] || {
    echo "the example server needs libevent-dev" >&2
    exit 77
}
exec {banner}< <(exec "$1" 0 2)
server=$!
trap 'kill "$server"' EXIT
read -r -u "$banner" listening
port=${listening##*:}

cli() {
    redis-cli -h 127.0.0.1 -p "$port" "$@"
}

benchmark() {
    redis-benchmark -h 127.0.0.1 -p "$port" --csv "$@"
}

# Sends stdin as it is, and prints the replies until the server hangs up.
raw() {
    exec {socket}<>"/dev/tcp/127.0.0.1/$port"
    cat >&"$socket"
    tr -d '\r' <&"$socket"
    exec {socket}>&-
}

# Sends stdin's commands in lots whose replies fit the server's buffer, and drops the replies. The
# malformed line makes the server hang up.
send_all() {
    export port
    export -f raw
    SHELL=$BASH split -l 50000 --filter='{ cat; echo "*"; } | raw >/dev/null'
}

eval "$2"
kill -0 "$server"
