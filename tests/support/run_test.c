/* Most suites rest on run.c, so it must be able to tell them of a failure. */
#include "run.h"

#include <signal.h>

Test(running_programs, captures_status_and_both_streams)
{
    struct run run = RUN(.argv = LIST("sh", "-c", "cat; echo $WORD >&2; exit 3"),
                         .env = LIST("WORD=err"), .input = "out");
    assert_exit(&run, 3);
    cr_assert_str_eq(run.out, "out");
    cr_assert_str_eq(run.err, "err\n");
    run_free(&run);
}

Test(running_programs, captures_a_signal)
{
    struct run run = RUN(.argv = LIST("sh", "-c", "kill -TERM $$"));
    cr_assert_eq(run.status, -1);
    cr_assert_eq(run.signal, SIGTERM);
    run_free(&run);
}
