/* Runs the cases of mtpool.hpp, on the pool and again in debug mode, which checks every size. */
#include "support/run.h"

static void run_cases(const char *prefix)
{
    const char *modes[] = {"MTPOOL_DEBUG=0", "MTPOOL_DEBUG=1"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        struct run run = RUN(.argv = LIST(BUILT("tests/cxx/cases"), prefix),
                             .env = LIST("MTPOOL_FORCE_MALLOC=0", modes[i]));
        assert_exit(&run, 0);
        assert_lacks(run.err, "mtpool:");
        run_free(&run);
    }
}

Test(cxx, allocator)
{
    run_cases("allocator_");
}

Test(cxx, memory_resource)
{
    run_cases("resource_");
}

Test(cxx, object_pool)
{
    run_cases("pool_");
}

Test(cxx, small_object)
{
    run_cases("small_object_");
}

Test(cxx, running_out)
{
    run_cases("failure_");
}
