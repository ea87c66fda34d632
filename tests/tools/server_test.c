/* The example server, driven by the real Redis clients. */
#include "support/run.h"

#define ON_MTPOOL BUILT("bench/server/kv-server")
#define ON_MALLOC BUILT("bench/server/kv-server-malloc")

static void assert_session(const char *server, const char *setting, const char *script,
                           const char *expected)
{
    struct run run = RUN(.argv = LIST("bash", SOURCE("tests/tools/with_server.sh"), server, script),
                         .env = LIST("MTPOOL_FORCE_MALLOC=0", setting));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, expected, "got:\n%s\nexpected:\n%s\n%s", run.out, expected, run.err);
    run_free(&run);
}

Test(server, keeps_strings_and_lists_on_either_allocator)
{
    const char *script = "cli --no-raw <<'END'\n"
                         "ping\n"
                         "SET k one\n"
                         "SET k \"t\\x00\\r\\no\"\n"
                         "GET k\n"
                         "LPUSH q a b c\n"
                         "RPOP q\n"
                         "GET q\n"
                         "DEL k q absent\n"
                         "GET k\n"
                         "LPUSH q a b\n"
                         "SET q \"\"\n"
                         "RPOP q\n"
                         "GET q\n"
                         "FLUSHALL\n"
                         "DBSIZE\n"
                         "GET\n"
                         "INCR k\n"
                         "END";
    const char *expected = "PONG\n"
                           "OK\n"
                           "OK\n"
                           "\"t\\x00\\r\\no\"\n"
                           "(integer) 3\n"
                           "\"a\"\n"
                           "(error) WRONGTYPE the key holds another kind of value\n"
                           "(integer) 2\n"
                           "(nil)\n"
                           "(integer) 2\n"
                           "OK\n"
                           "(error) WRONGTYPE the key holds another kind of value\n"
                           "\"\"\n"
                           "OK\n"
                           "(integer) 0\n"
                           "(error) ERR wrong number of arguments for GET\n"
                           "(error) ERR unknown command\n";
    assert_session(ON_MTPOOL, nullptr, script, expected);
    assert_session(ON_MALLOC, nullptr, script, expected);
}

Test(server, loses_nothing_under_redis_benchmark_and_frees_it_all)
{
    assert_session(ON_MTPOOL, "MTPOOL_DEBUG=1",
                   "live() { cli INFO prometheus | sed -n 's/^mtpool_live_bytes //p'; }\n"
                   "benchmark -c 8 -n 80 -t ping >/dev/null\n"
                   "empty_arenas=$(live)\n"
                   "benchmark -c 8 -P 10 -n 20000 -r 1000 -t ping,set,get,lpush | cut -d, -f1\n"
                   "cli DBSIZE\n"
                   "cli LPUSH mylist last\n"
                   "benchmark -c 8 -n 20000 -t rpop >/dev/null\n"
                   "cli RPOP mylist\n"
                   "cli INFO json | jq '.live_bytes > 1000 * 64'\n"
                   "cli FLUSHALL\n"
                   "echo $(($(live) - empty_arenas))",
                   "\"test\"\n\"PING_INLINE\"\n\"PING_MBULK\"\n\"SET\"\n\"GET\"\n\"LPUSH\"\n"
                   "1001\n20001\nlast\ntrue\nOK\n0\n");
}

Test(server, refuses_writes_at_the_limit_and_recovers)
{
    assert_session(ON_MTPOOL, "MTPOOL_LIMIT=64k",
                   "seq -f 'SET key%g value' 3000 | cli | grep . | sort -u\n"
                   "cli GET key1\n"
                   "cli INFO json | jq '.live_bytes | . > 60000 and . <= 65536'\n"
                   "cli FLUSHALL\n"
                   "cli SET key value",
                   "OK\nOOM the memory limit is reached\nvalue\ntrue\nOK\nOK\n");
}

Test(server, answers_malformed_input_with_an_error_and_goes_on)
{
    assert_session(ON_MTPOOL, nullptr,
                   "printf '\\r\\n*0\\r\\n PING  a \\n*x\\r\\n' | raw\n"
                   "printf '*1\\r\\n$-1\\r\\n' | raw\n"
                   "printf '*1\\r\\nPING\\r\\n' | raw\n"
                   "printf '*1\\r\\n$2\\r\\nPING\\r\\n' | raw\n"
                   "printf '*257\\r\\n' | raw\n"
                   "seq -s ' ' 257 | raw\n"
                   "printf '*1\\r\\n$99999999999999999999999\\r\\n' | raw\n"
                   "head -c 1048576 /dev/zero | raw\n"
                   "cli PING",
                   "$1\na\n"
                   "-ERR Protocol error: expected a length\n"
                   "-ERR Protocol error: expected a length\n"
                   "-ERR Protocol error: expected a length\n"
                   "-ERR Protocol error: string longer than its length\n"
                   "-ERR Protocol error: too many arguments\n"
                   "-ERR Protocol error: too many arguments\n"
                   "-ERR Protocol error: request too large\n"
                   "-ERR Protocol error: request too large\n"
                   "PONG\n");
}

Test(server, sends_more_replies_than_it_buffers)
{
    assert_session(ON_MTPOOL, nullptr,
                   "head -c 500000 /dev/zero | tr '\\0' x | cli -x SET big\n"
                   "{ printf 'GET big\\n%.0s' {1..20}; echo '*'; } | raw | grep ^x | wc -c",
                   "OK\n10000020\n");
}

Test(server, one_pass_defragments_it_after_most_keys_are_deleted)
{
    assert_session(ON_MTPOOL, nullptr,
                   "is_packed() { cli INFO json | jq '.committed_bytes - .retained_bytes"
                   " <= 1.3 * (.live_bytes - .first_level_bytes)'; }\n"
                   "keys() { awk -v doomed=\"$1\" -v form=\"$2\" 'BEGIN { srand(1);"
                   " for (i = 0; i < 200000; i++) if ((rand() < 0.9) == doomed) printf form "
                   "\"\\n\", i, i }'; }\n"
                   "awk 'BEGIN { for (i = 0; i < 200000; i++) printf \"SET key%06d %090d\\n\", i, "
                   "i }' | send_all\n"
                   "cli LPUSH list a b c\n"
                   "keys 1 'DEL key%06d' | send_all\n"
                   "is_packed\n"
                   "cli COMPACT\n"
                   "is_packed\n"
                   "{ keys 0 'GET key%06d'; echo '*'; } | raw | grep ^0 | cmp - <(keys 0 %090d)\n"
                   "cli LPUSH list d\n"
                   "cli -r 4 RPOP list",
                   "3\nfalse\nOK\ntrue\n4\na\nb\nc\nd\n");
}

Test(server, serves_a_profile_that_names_what_holds_its_data)
{
    assert_session(ON_MTPOOL, "MTPOOL_PROFILE=4k",
                   "command -v go >/dev/null || exit 77\n"
                   "grep -q debug_info \"$1\" || exit 77\n"
                   "seq -f 'SET key%g value' 10000 | send_all\n"
                   "profile=$(mktemp)\n"
                   "cli PROFILE >\"$profile\"\n"
                   "table=$(go tool pprof -top \"$1\" \"$profile\") || true\n"
                   "rm \"$profile\"\n"
                   "grep -ow store_push <<<\"$table\" | sort -u",
                   "store_push\n");
}

Test(server, on_malloc_has_no_profile_and_nothing_to_compact)
{
    assert_session(
        ON_MALLOC, nullptr,
        "cli SET key value; cli COMPACT; cli GET key; cli PROFILE | grep -o '^ERR no profile'",
        "OK\nOK\nvalue\nERR no profile\n");
}
