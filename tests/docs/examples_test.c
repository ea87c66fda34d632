/* Every example of the manual runs, and does what the manual says. */
#include "support/run.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define EXAMPLE(name) BUILT("docs/examples/" name)
#define REAL_POOL "MTPOOL_FORCE_MALLOC=0"
#define DEBUG_MODE LIST(REAL_POOL, "MTPOOL_DEBUG=1")

/* Runs it in debug mode, where it must commit no misuse and leak nothing. */
static struct run run_cleanly(const char *example)
{
    if (access(example, X_OK) != 0)
        cr_skip_test("%s was not built, for want of its library", example);
    struct run run = RUN(.argv = LIST(example), .env = DEBUG_MODE);
    assert_exit(&run, 0);
    cr_assert_str_empty(run.err, "%s", run.err);
    return run;
}

static void assert_hooked(const char *example)
{
    struct run run = run_cleanly(example);
    cr_assert_gt(strtol(run.out, nullptr, 10), 100000, "%s", run.out);
    assert_contains(run.out, " bytes live, then 0\n");
    run_free(&run);
}

Test(examples, the_program_of_the_readme_runs)
{
    struct run run = run_cleanly(EXAMPLE("hello"));
    assert_contains(run.out, "24 bytes");
    run_free(&run);
}

Test(examples, an_arena_stops_a_request_that_has_no_end)
{
    struct run run = run_cleanly(EXAMPLE("arena"));
    cr_assert_str_eq(run.out, "/dev/null has 0 bytes\nzero is refused\n");
    run_free(&run);
}

Test(examples, lua_allocates_from_mtpool)
{
    assert_hooked(EXAMPLE("lua_hook"));
}

Test(examples, sqlite_allocates_from_mtpool)
{
    assert_hooked(EXAMPLE("sqlite_hook"));
}

Test(examples, the_object_pool_refuses_a_third_and_closes_the_rest)
{
    struct run run = run_cleanly(EXAMPLE("object_pool"));
    assert_contains(run.out, "refused third: full\n");
    cr_assert_eq(count_occurrences(run.out, "closed "), 2);
    run_free(&run);
}

Test(examples, statistics_show_the_one_block)
{
    struct run run = run_cleanly(EXAMPLE("statistics"));
    assert_contains(run.out, "# 16 bytes live\n");
    assert_contains(run.out, "\nmtpool_live_bytes 16\n");
    run_free(&run);
}

Test(examples, the_evicting_cache_stays_nearly_full)
{
    struct run run = RUN(.argv = LIST(EXAMPLE("evicting_cache")), .env = LIST(REAL_POOL));
    assert_exit(&run, 0);
    long percent = strtol(run.out, nullptr, 10);
    cr_assert(percent >= 95 && percent <= 100, "%s", run.out);
    assert_lacks(run.out, "after 0 evictions");
    assert_contains(run.out, " and 0 failures\n");
    run_free(&run);
}

Test(examples, the_leaky_server_refuses_one_request_in_four)
{
    struct run run = RUN(.argv = LIST(EXAMPLE("leaky_server"), "2"));
    assert_exit(&run, 0);
    assert_contains(run.out, "1500 served\n");
    run_free(&run);
}

Test(examples, bugs_are_reported_as_the_manual_shows)
{
    static const struct {
        const char *bug, *setting, *message;
        int signal;
    } cases[] = {
        {"double-free", "MTPOOL_DEBUG=0", "mtpool: double free: 0x", SIGABRT},
        {"overflow", "MTPOOL_DEBUG=1", "mtpool: write past the end: 0x", SIGABRT},
        {"leak", "MTPOOL_DEBUG=1", "mtpool: leak: 100 blocks of 24 bytes\n", 0},
        {"none", "MTPOOL_BATCH=lots", "lots: expected auto or 1 to 4096; using auto\n", 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct run run = RUN(.argv = LIST(EXAMPLE("bugs"), cases[i].bug),
                             .env = LIST(REAL_POOL, cases[i].setting));
        cr_assert_eq(run.signal, cases[i].signal, "%s", run.err);
        assert_contains(run.err, cases[i].message);
        run_free(&run);
    }
}
