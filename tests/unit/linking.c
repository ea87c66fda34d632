/* Programs that are built here, in ways that the rest of the build is not: under a checking tool,
 * fully static, or as a plugin. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SHARED "-L.libs -lmtpool -Wl,-rpath,\"$PWD/.libs\""

static char folder[] = "/tmp/mtpool-test-XXXXXX";

static void enter_scratch_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void remove_scratch_folder(void)
{
    struct run run = RUN(.argv = LIST("rm", "-r", folder));
    run_free(&run);
}

TestSuite(loading, .init = enter_scratch_folder, .fini = remove_scratch_folder);
TestSuite(checking_tools, .init = enter_scratch_folder, .fini = remove_scratch_folder);

/* Builds subjects/NAME.c into ./NAME, with the build's compiler and flags. */
static void build(const char *name, const char *flags)
{
    char script[1024];
    snprintf(script, sizeof script,
             "cd \"$1\" && " TEST_COMPILER
             " -pthread -I\"$2/include\" \"$2/tests/subjects/%s.c\" %s"
             " -o %s/%s",
             name, flags, folder, name);
    struct run run = RUN(.argv = LIST("sh", "-c", script, "sh", TOP_BUILDDIR, TOP_SRCDIR));
    assert_exit(&run, 0);
    run_free(&run);
}

static void needs_a_plain(const char *library)
{
    if (SANITIZED || access(library, F_OK) != 0)
        cr_skip_test("this build has no %s without a sanitizer", library);
}

TEST(loading, a_plugin_is_loaded_late_and_unloaded_while_its_threads_live)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("plugin", "-shared -fPIC " SHARED);
    build("plugin_host", "-ldl");
    struct run run = RUN(.argv = LIST("./plugin_host", "./plugin"));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, "111");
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
    build("preinit", SHARED);
    struct run run =
        RUN(.argv = LIST("./preinit", "some", "arguments"), .env = LIST("MTPOOL_BATCH=9"));
    assert_exit(&run, 0);
    cr_assert_str_eq(run.out, "batch=9\n");
    run_free(&run);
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
    build("buggy", "-fsanitize=address " SHARED);
    assert_verdict(UNDER_ASAN("none", NULL), NULL);
    assert_verdict(UNDER_ASAN("use-after-free", NULL), "heap-use-after-free");
    assert_verdict(UNDER_ASAN("overflow", NULL), "heap-buffer-overflow");
    assert_verdict(UNDER_ASAN("leak", NULL), "detected memory leaks");
    assert_verdict(UNDER_ASAN("object-use-after-free", NULL), "heap-use-after-free");
    assert_verdict(UNDER_ASAN("object-overflow", NULL), "heap-buffer-overflow");
    /* The real pool hides it, which shows that the reports above are the library's doing. */
    assert_verdict(UNDER_ASAN("overflow", "MTPOOL_FORCE_MALLOC=0"), NULL);
}

TEST(checking_tools, tsan_lets_a_users_program_fork_among_70_threads)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("forking", "-fsanitize=thread " SHARED);
    assert_verdict(RUN(.argv = LIST("./forking")), NULL);
    assert_verdict(RUN(.argv = LIST("./forking"), .env = LIST("MTPOOL_SHARDS=100")), NULL);
}

#define UNDER_VALGRIND(bug)                                                                        \
    RUN(.argv = LIST("valgrind", "-q", "--error-exitcode=1", "--leak-check=full", "./buggy", bug))

TEST(checking_tools, valgrind_reports_a_users_bugs_and_nothing_else)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("buggy", SHARED);
    assert_verdict(UNDER_VALGRIND("none"), NULL);
    assert_verdict(UNDER_VALGRIND("use-after-free"), "inside a block of size 20 free'd");
    assert_verdict(UNDER_VALGRIND("overflow"), "0 bytes after a block of size 20");
    assert_verdict(UNDER_VALGRIND("leak"), "definitely lost");
}
