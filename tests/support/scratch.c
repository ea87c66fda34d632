#include "scratch.h"

#include "common.h"
#include "run.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/mtpool-test-XXXXXX";

void enter_scratch_folder()
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

void remove_scratch_folder()
{
    struct run run = RUN(.argv = LIST("rm", "-r", folder));
    run_free(&run);
}

void build_with(const char *compiler, const char *name, const char *flags)
{
    char script[2048];
    snprintf(script, sizeof script,
             "SCRATCH=$3 && cd \"$1\" && %s -D_GNU_SOURCE -pthread -I\"$2/include\""
             " \"$2/tests/subjects/%s.c\" %s -o \"$3/%s\"",
             compiler, name, flags, name);
    struct run run = RUN(.argv = LIST("sh", "-c", script, "sh", TOP_BUILDDIR, TOP_SRCDIR, folder));
    assert_exit(&run, 0);
    run_free(&run);
}

void build(const char *name, const char *flags)
{
    build_with(TEST_COMPILER, name, flags);
}

void needs_a_plain(const char *library)
{
    if (SANITIZED || access(library, F_OK) != 0)
        cr_skip_test("this build has no %s without a sanitizer", library);
}

void needs_program(const char *name)
{
    struct run run = RUN(.argv = LIST("sh", "-c", "command -v \"$0\"", name));
    int status = run.status;
    run_free(&run);
    if (status != 0)
        cr_skip_test("%s is not installed", name);
}
