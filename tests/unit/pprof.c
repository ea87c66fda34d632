/* Heap profiles, as the two real viewers read them. */
#include "unit.h"

#include "support/scratch.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

/* About a thousand samples, so the estimate's deviation is 3%, and this is eight times that. */
#define LEAKED (8.0 * MIB)
#define TOLERANCE 0.25
#define SAMPLING "MTPOOL_PROFILE=8k"

SCRATCH_SUITE(pprof);

/* Both print a line for each function: flat, flat%, sum%, cumulative, cumulative%, name. */
static double bytes_under(const char *table, const char *function)
{
    for (const char *line = table; line; line = strchr(line + 1, '\n')) {
        char bytes[32], name[128];
        if (sscanf(line, "%*s %*s %*s %31s %*s %127s", bytes, name) == 2 &&
            strcmp(name, function) == 0)
            return strtod(bytes, nullptr);
    }
    return 0;
}

static void assert_blames_the_leak(struct run viewer)
{
    assert_exit(&viewer, 0);
    for (const char *const *name = LIST("leak", "serve"); *name; name++) {
        double share = bytes_under(viewer.out, *name) / LEAKED;
        cr_assert(share > 1 - TOLERANCE && share < 1 + TOLERANCE, "%s in:\n%s", *name, viewer.out);
    }
    cr_assert(bytes_under(viewer.out, "pass_through") == 0, "%s", viewer.out);
    run_free(&viewer);
}

static void read_with_go(const char *profile)
{
    needs_program("go");
    assert_blames_the_leak(RUN(.argv = LIST("go", "tool", "pprof", "-top", "-unit=B",
                                            "-sample_index=inuse_space", "./leaky", profile)));
}

static void run_leaky(const char *how, const char *size, const char *const *env)
{
    needs_a_plain(BUILT(".libs/libmtpool.so"));
    build("leaky", "-O2 -g -fomit-frame-pointer " LINK_SHARED);
    struct run run = RUN(.argv = LIST("./leaky", how, size), .env = env);
    assert_exit(&run, 0);
    cr_assert_str_empty(run.err, "%s", run.err);
    run_free(&run);
}

#define NAMES_A_LEAK(title, how, size, ...)                                                        \
    TEST(pprof, names_a_leak_##title)                                                              \
    {                                                                                              \
        run_leaky(how, size, LIST(__VA_ARGS__));                                                   \
        read_with_go("profile");                                                                   \
    }

NAMES_A_LEAK(of_small_blocks, "blocks", "128", SAMPLING)
NAMES_A_LEAK(on_the_first_level, "blocks", "1000", SAMPLING)
NAMES_A_LEAK(of_buffers, "blocks", "8192", SAMPLING, "MTPOOL_MAX_BYTES=all")
NAMES_A_LEAK(of_runs, "blocks", "524288", SAMPLING, "MTPOOL_MAX_BYTES=all")
NAMES_A_LEAK(of_resized_blocks, "resized", "1024", SAMPLING, "MTPOOL_MAX_BYTES=all")
NAMES_A_LEAK(of_objects, "objects", "256", SAMPLING)
NAMES_A_LEAK(of_a_bounded_pools_objects, "bounded", "256", SAMPLING)
NAMES_A_LEAK(into_an_arena, "arena", "128", SAMPLING)
NAMES_A_LEAK(under_forced_malloc, "blocks", "256", SAMPLING, "MTPOOL_FORCE_MALLOC=1")
NAMES_A_LEAK(since_it_was_switched_on, "late", "128", nullptr)
NAMES_A_LEAK(that_a_child_inherits, "forked", "128", SAMPLING)
NAMES_A_LEAK(in_the_handler, "handler", "128", SAMPLING)

TEST(pprof, of_gperftools_reads_it_too)
{
    needs_program("google-pprof");
    run_leaky("blocks", "128", LIST(SAMPLING));
    assert_blames_the_leak(
        RUN(.argv = LIST("google-pprof", "--text", "--show_bytes", "./leaky", "profile")));
}

TEST(pprof, names_a_leak_of_a_program_on_the_drop_in)
{
    run_leaky("malloc", "256", LIST(PRELOAD, SAMPLING, "MTPOOL_REPORT_DIR=."));
    glob_t found;
    cr_assert(glob("mtpool.*.heap", 0, nullptr, &found) == 0 && found.gl_pathc == 1);
    read_with_go(found.gl_pathv[0]);
    globfree(&found);
}

TEST(pprof, samples_are_taken_under_the_unwinders_lock)
{
    needs_a_plain(DROP_IN);
    build("unwinding", "");
    struct run run = RUN(.argv = LIST("./unwinding"), .env = LIST(PRELOAD, "MTPOOL_PROFILE=2"));
    assert_exit(&run, 0);
    cr_assert_str_empty(run.err, "%s", run.err);
    run_free(&run);
}
