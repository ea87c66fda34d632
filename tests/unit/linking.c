/* Programs that are built here, in ways that the rest of the build is not: under a checking tool,
 * fully static, or as a plugin. */
#include "unit.h"

#include "support/scratch.h"

SCRATCH_SUITE(loading);
SCRATCH_SUITE(checking_tools);

TEST(loading, a_plugin_is_loaded_late_and_unloaded_while_its_threads_live)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("plugin", "-shared -fPIC " LINK_SHARED);
    build("plugin_host", "-ldl");
    struct run run = RUN(.argv = LIST("./plugin_host", "./plugin"));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, "111");
    run_free(&run);

    run = RUN(.argv = LIST("./plugin_host", "./plugin"), .env = LIST("MTPOOL_BACKGROUND=on"));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, "111");
    cr_assert_str_empty(run.err);
    run_free(&run);
}

TEST(loading, a_plugin_with_a_copy_of_its_own_leaves_no_thread_and_no_mapping)
{
    needs_a_plain(BUILT(".libs/libmtpool.a"));
    build("plugin", "-shared -fPIC .libs/libmtpool.a");
    build("reloading", "-ldl");
    struct run run = RUN(.argv = LIST("./reloading", "./plugin"));
    assert_exit(&run, 0);
    cr_assert_lt(strtol(run.out, nullptr, 10), 512, "the mappings grew by %s KiB", run.out);
    run_free(&run);
}

static void assert_succeeds(const char *const *argv, const char *const *env)
{
    struct run run = RUN(.argv = argv, .env = env);
    assert_exit(&run, 0);
    run_free(&run);
}

TEST(loading, such_a_plugin_is_unloaded_while_threads_exit_or_fork)
{
    needs_a_plain(BUILT(".libs/libmtpool.a"));
    build("plugin", "-shared -fPIC .libs/libmtpool.a");
    build("unloading", "-rdynamic -ldl");
    assert_succeeds(LIST("./unloading", "./plugin"), nullptr);
    assert_succeeds(LIST("./unloading", "./plugin", "forking"), nullptr);
}

TEST(loading, such_a_copy_answers_other_threads_while_the_process_exits)
{
    needs_a_plain(BUILT(".libs/libmtpool.a"));
    build("plugin", "-shared -fPIC .libs/libmtpool.a");
    build("asking", "\"$SCRATCH/plugin\"");
    for (int i = 0; i < 10; i++)
        assert_succeeds(LIST("./asking"), nullptr);
}

TEST(loading, the_drop_in_bears_threads_that_free_after_their_destructors)
{
    needs_a_plain(DROP_IN);
    build("detached", "");
    assert_succeeds(LIST("./detached"), LIST(PRELOAD));
}

TEST(loading, the_drop_in_bears_a_program_that_has_taken_the_first_keys)
{
    needs_a_plain(DROP_IN);
    build("detached", "");
    assert_succeeds(LIST("./detached", "keys"), LIST(PRELOAD));
}

TEST(loading, the_last_report_does_not_make_exit_a_cancellation_point)
{
    needs_a_plain(DROP_IN);
    if (strstr(TEST_COMPILER, "--coverage"))
        cr_skip_test("gcov's own files make it one");
    build("cancelled", "");
    assert_succeeds(LIST("./cancelled"), LIST(PRELOAD, "MTPOOL_REPORT_DIR=."));
}

TEST(loading, a_tiny_program_on_the_drop_in_can_lock_all_its_pages)
{
    needs_a_plain(DROP_IN);
    build("locking", "");
    assert_succeeds(LIST("./locking"), LIST(PRELOAD));
}

TEST(loading, the_reporting_thread_lets_a_process_end_after_it_has_allocated)
{
    needs_a_plain(DROP_IN);
    build("abandoning", "");
    struct run run = RUN(.argv = LIST("./abandoning"),
                         .env = LIST((PRELOAD), "LC_ALL=C.UTF-8", "MTPOOL_REPORT_SECONDS=1",
                                     "MTPOOL_REPORT_DIR=missing"));
    assert_exit(&run, 0);
    run_free(&run);
}

TEST(loading, a_static_program_allocates_from_a_constructor_before_ours)
{
    needs_a_plain(BUILT(".libs/libmtpool.a"));
    build("early", "-static .libs/libmtpool.a");
    struct run run = RUN(.argv = LIST("./early"), .env = LIST("MTPOOL_BATCH=9"));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, "early owned=1 batch=9\n");
    run_free(&run);
}

TEST(loading, settings_are_seen_before_the_c_librarys_constructor)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("preinit", LINK_SHARED);
    struct run run =
        RUN(.argv = LIST("./preinit", "some", "arguments"), .env = LIST("MTPOOL_BATCH=9"));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, "batch=9\n");
    run_free(&run);
}

TEST(loading, fork_is_safe_beside_a_librarys_handlers_in_either_link_order)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("hooked", "-shared -fPIC");
    const char *orders[] = {LINK_SHARED " \"$SCRATCH/hooked\"", "\"$SCRATCH/hooked\" " LINK_SHARED};
    for (size_t i = 0; i < COUNT(orders); i++) {
        build("hooked_host", orders[i]);
        assert_succeeds(LIST("./hooked_host"), nullptr);
    }
}

TEST(loading, a_pinned_first_thread_does_not_leave_one_shard)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("pinned", LINK_SHARED);
    assert_succeeds(LIST("./pinned"), nullptr);
}

/* Without a report to expect, the tool must be silent. */
static void assert_verdict(struct run run, const char *report)
{
    assert_exit(&run, report ? 1 : 0);
    if (report)
        assert_contains(run.err, report);
    else
        cr_assert_str_empty(run.err, "%s", run.err);
    run_free(&run);
}

#define UNDER_ASAN(bug, ...)                                                                       \
    RUN(.argv = LIST("./buggy", bug), .env = LIST("ASAN_OPTIONS=detect_leaks=1", __VA_ARGS__))

TEST(checking_tools, asan_reports_a_users_bugs_and_nothing_else)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("buggy", "-fsanitize=address " LINK_SHARED);
    assert_verdict(UNDER_ASAN("none", nullptr), nullptr);
    assert_verdict(UNDER_ASAN("use-after-free", nullptr), "heap-use-after-free");
    assert_verdict(UNDER_ASAN("overflow", nullptr), "heap-buffer-overflow");
    assert_verdict(UNDER_ASAN("leak", nullptr), "detected memory leaks");
    assert_verdict(UNDER_ASAN("object-use-after-free", nullptr), "heap-use-after-free");
    assert_verdict(UNDER_ASAN("object-overflow", nullptr), "heap-buffer-overflow");
    assert_verdict(UNDER_ASAN("arena-overflow", nullptr), "heap-buffer-overflow");
    assert_verdict(UNDER_ASAN("arena-rewind", nullptr), "heap-use-after-free");
    assert_verdict(UNDER_ASAN("arena-reset", nullptr), "heap-use-after-free");
    assert_verdict(UNDER_ASAN("arena-destroy", nullptr), "heap-use-after-free");
    /* The real pool hides it, which shows that the reports above are the library's doing. */
    assert_verdict(UNDER_ASAN("overflow", "MTPOOL_FORCE_MALLOC=0"), nullptr);
}

TEST(checking_tools, tsan_lets_a_users_program_fork_among_70_threads)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("forking", "-fsanitize=thread " LINK_SHARED);
    assert_verdict(RUN(.argv = LIST("./forking")), nullptr);
    assert_verdict(RUN(.argv = LIST("./forking"), .env = LIST("MTPOOL_SHARDS=100")), nullptr);
}

#define UNDER_VALGRIND(bug)                                                                        \
    RUN(.argv = LIST("valgrind", "-q", "--error-exitcode=1", "--leak-check=full", "./buggy", bug))

TEST(checking_tools, valgrind_reports_a_users_bugs_and_nothing_else)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("buggy", LINK_SHARED);
    assert_verdict(UNDER_VALGRIND("none"), nullptr);
    assert_verdict(UNDER_VALGRIND("use-after-free"), "inside a block of size 20 free'd");
    assert_verdict(UNDER_VALGRIND("overflow"), "0 bytes after a block of size 20");
    assert_verdict(UNDER_VALGRIND("arena-overflow"), "0 bytes after a block");
    assert_verdict(UNDER_VALGRIND("arena-rewind"), "free'd");
    assert_verdict(UNDER_VALGRIND("leak"), "definitely lost");
}

TEST(checking_tools, msan_reports_a_users_bug_and_nothing_else)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    needs_program("clang-22");
    build_with("clang-22 -std=gnu23 " TEST_ABI_FLAGS, "outputs",
               "-O1 -fsanitize=memory " LINK_SHARED);
    /* Older runtimes cannot start where addresses are very random. */
    assert_verdict(RUN(.argv = LIST("setarch", "-R", "./outputs")), nullptr);
    assert_verdict(RUN(.argv = LIST("setarch", "-R", "./outputs", "unset"),
                       .env = LIST("MSAN_OPTIONS=exitcode=1")),
                   "use-of-uninitialized-value");
}

TEST(checking_tools, helgrind_sees_no_thread_exit_with_a_lock)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("threaded", LINK_SHARED);
    struct run run = RUN(.argv = LIST("valgrind", "-q", "--tool=helgrind", "./threaded"));
    assert_exit(&run, 0);
    assert_lacks(run.err, "still holds");
    run_free(&run);
}

TEST(checking_tools, helgrind_is_silent_about_a_correct_program)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("threaded", LINK_SHARED);
    assert_verdict(RUN(.argv = LIST("valgrind", "-q", "--tool=helgrind", "./threaded")), nullptr);
}
