/* The drop-in beside libraries and programs that make its start, or a fork, awkward. */
#include "support/run.h"
#include "support/scratch.h"

SCRATCH_SUITE(neighbours);

static void assert_quiet_success(struct run run)
{
    assert_exit(&run, 0);
    cr_assert_str_empty(run.err, "%s", run.err);
    run_free(&run);
}

/* Only one library is set up first, and the last to ask wins. An old libpthread asks. */
Test(neighbours, a_library_with_fork_handlers_is_set_up_first)
{
    needs_a_plain(DROP_IN);
    build("hooked", "-shared -fPIC -Wl,-z,initfirst");
    build("hooked_host", "-DON_MALLOC \"$SCRATCH/hooked\"");
    assert_quiet_success(RUN(.argv = LIST("./hooked_host"), .env = LIST(PRELOAD)));
}

Test(neighbours, the_next_malloc_is_not_set_up_by_two_threads_at_once)
{
    needs_a_plain(DROP_IN);
    build("fragile_malloc", "-shared -fPIC -ldl");
    build("racing", "");
    for (int i = 0; i < 5; i++)
        assert_quiet_success(RUN(.argv = LIST("./racing"), .env = LIST(PRELOAD ":./fragile_malloc",
                                                                       "MTPOOL_MAX_BYTES=4096")));
}

static void assert_starts(const char *preload, const char *setting, const char *another)
{
    assert_quiet_success(
        RUN(.argv = LIST("sort"), .input = "b\na\n", .env = LIST(preload, setting, another)));
}

/* While it starts, tcmalloc says that its blocks have a usable size of 0. */
Test(neighbours, tcmalloc_comes_next_under_a_limit)
{
    needs_a_plain(DROP_IN);
    for (const char *const *setting =
             LIST("MTPOOL_MAX_BYTES=all", "MTPOOL_MAX_BYTES=128", "MTPOOL_FORCE_MALLOC=1");
         *setting; setting++)
        assert_starts(PRELOAD ":libtcmalloc_minimal.so.4", "MTPOOL_LIMIT=1G", *setting);
}

Test(neighbours, dlsym_allocates_while_malloc_is_forced)
{
    needs_a_plain(DROP_IN);
    build("old_dlsym", "-shared -fPIC -ldl");
    assert_starts(PRELOAD ":./old_dlsym", "MTPOOL_FORCE_MALLOC=1", nullptr);
    assert_starts(PRELOAD ":./old_dlsym", "MTPOOL_DEBUG=0", nullptr);
}

Test(neighbours, a_program_wraps_the_inner_names_of_glibc)
{
    needs_a_plain(DROP_IN);
    build("wrapping", "-fno-builtin");
    assert_quiet_success(RUN(.argv = LIST("./wrapping"), .env = LIST(PRELOAD)));
    assert_quiet_success(
        RUN(.argv = LIST("./wrapping"), .env = LIST(PRELOAD, "MTPOOL_MAX_BYTES=128")));
}
