/* The drop-in, linked and preloaded. A sanitizer's own malloc leaves no place for it. */
#include "support/cases.h"
#include "support/common.h"
#include "support/scratch.h"

#include <stdio.h>

#define CONTRACTS BUILT("tests/dropin/contracts")
#define OPERATORS BUILT("tests/dropin/operators")

TestSuite(dropin, .disabled = SANITIZED);

TEST_CASES(dropin, contracts, CONTRACTS, "", nullptr)
TEST_CASES(dropin, contracts_with_a_first_level, CONTRACTS, "", LIST("MTPOOL_MAX_BYTES=3000"))
TEST_CASES(dropin, process, BUILT("tests/dropin/cases"), "", nullptr)

static void assert_passes(const char *const *argv, const char *const *env)
{
    struct run run = RUN(.argv = argv, .env = env);
    assert_exit(&run, 0);
    assert_lacks(run.err, "mtpool:");
    assert_lacks(run.err, "cannot be preloaded");
    run_free(&run);
}

Test(dropin, operators)
{
    assert_passes(LIST(OPERATORS), LIST(PRELOAD));
}

Test(dropin, operators_that_the_program_replaces)
{
    assert_passes(LIST(BUILT("tests/dropin/replaced")), LIST(PRELOAD));
}

static void run_in_front_of(const char *library)
{
    char preload[4096], below[256];
    snprintf(preload, sizeof preload, PRELOAD ":%s", library);
    snprintf(below, sizeof below, "BELOW=%s", library);
    assert_passes(LIST(SOURCE("tests/process/run-cases"), CONTRACTS), LIST(preload, below));
    assert_passes(LIST(OPERATORS), LIST(preload));
}

Test(dropin, in_front_of_jemalloc)
{
    run_in_front_of("libjemalloc.so.2");
}

Test(dropin, in_front_of_mimalloc)
{
    run_in_front_of("libmimalloc.so.2");
}

Test(dropin, needs_no_cxx_runtime)
{
    struct run run = RUN(.argv = LIST("ldd", DROP_IN));
    assert_contains(run.out, "libmtpool.so");
    assert_lacks(run.out, "c++");
    assert_lacks(run.out, "libgcc");
    run_free(&run);
}

Test(dropin, starts_under_every_setting)
{
    const char *settings[] = {"MTPOOL_FORCE_MALLOC=1", "MTPOOL_DEBUG=1",    "MTPOOL_TRACE=1",
                              "MTPOOL_MAX_BYTES=128",  "MTPOOL_LIMIT=1G",   "MTPOOL_BATCH=nonsense",
                              "MTPOOL_BACKGROUND=1",   "MTPOOL_PROFILE=64", "MTPOOL_RETAIN=0",
                              "MTPOOL_SYSCALLS=basic"};
    for (size_t i = 0; i < COUNT(settings); i++) {
        struct run run = RUN(.argv = LIST("sort"), .input = "b\na\n",
                             .env = LIST(PRELOAD, "LC_ALL=C.UTF-8", settings[i]));
        assert_exit(&run, 0);
        cr_assert_str_eq(run.out, "a\nb\n");
        run_free(&run);
    }
}

static void compare(const char *program)
{
    assert_passes(LIST(SOURCE("tests/dropin/compare"), DROP_IN, program), nullptr);
}

Test(dropin, perl_behaves_the_same)
{
    compare("perl_threads");
}

Test(dropin, the_compiler_behaves_the_same)
{
    compare("g++");
}
