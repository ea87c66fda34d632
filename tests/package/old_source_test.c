/* Source that was written to an earlier manual builds and runs unchanged. */
#include "support/run.h"

static void assert_runs(const char *program)
{
    struct run run = RUN(.argv = LIST(program));
    assert_exit(&run, 0);
    assert_lacks(run.err, "mtpool:");
    run_free(&run);
}

Test(old_source, c_of_version_0_1)
{
    assert_runs(BUILT("tests/package/manual_0_1"));
}

Test(old_source, cxx_of_version_0_1)
{
    assert_runs(BUILT("tests/package/manual_0_1_cxx"));
}

Test(old_source, c_of_version_0_2)
{
    assert_runs(BUILT("tests/package/manual_0_2"));
}
