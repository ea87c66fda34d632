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
    assert_session(ON_MTPOOL, NULL, script, expected);
    assert_session(ON_MALLOC, NULL, script, expected);
}

Test(server, loses_nothing_under_redis_benchmark_and_frees_it_all)
{
    assert_session(ON_MTPOOL, "MTPOOL_DEBUG=1",
                   "benchmark -c 8 -P 10 -n 20000 -r 1000 -t ping,set,get,lpush | cut -d, -f1\n"
                   "cli DBSIZE\n"
                   "cli LPUSH mylist last\n"
                   "benchmark -c 8 -n 20000 -t rpop >/dev/null\n"
                   "cli RPOP mylist\n"
                   "cli INFO json | jq '.live_bytes > 1000 * 64'\n"
                   "cli FLUSHALL\n"
                   "cli INFO prometheus | grep '^mtpool_live_bytes '",
                   "\"test\"\n\"PING_INLINE\"\n\"PING_MBULK\"\n\"SET\"\n\"GET\"\n\"LPUSH\"\n"
                   "1001\n20001\nlast\ntrue\nOK\nmtpool_live_bytes 0\n");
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
    assert_session(ON_MTPOOL, NULL,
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
    assert_session(ON_MTPOOL, NULL,
                   "head -c 500000 /dev/zero | tr '\\0' x | cli -x SET big\n"
                   "{ printf 'GET big\\n%.0s' {1..20}; echo '*'; } | raw | grep ^x | wc -c",
                   "OK\n10000020\n");
}
