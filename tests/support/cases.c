#include "cases.h"

#include <stdio.h>

enum { MOST_CASES = 256 };

static void free_cases(struct criterion_test_params *params)
{
    cr_free(params->params);
}

/* This runs in Criterion's runner, which cannot assert. So an empty list becomes one case without a
 * name, which fails. */
struct criterion_test_params list_cases(const char *program, const char *prefix)
{
    struct listed_case *cases = cr_calloc(MOST_CASES, sizeof *cases);
    size_t count = 0;
    char command[4096];
    snprintf(command, sizeof command, "'%s' --list", program);

    FILE *list = popen(command, "r"); /* NOLINT(cert-env33-c): the path is the build's own */
    struct listed_case next;
    while (count < MOST_CASES && fscanf(list, "%127s", next.name) == 1)
        if (strncmp(next.name, prefix, strlen(prefix)) == 0)
            cases[count++] = next;
    pclose(list);
    return cr_make_param_array(struct listed_case, cases, count ? count : 1, free_cases);
}

void run_case(const char *program, const char *name, const char *const *env)
{
    struct run run = RUN(.argv = LIST(program, name), .env = env, .timeout = 120);
    cr_expect(run.status == 0 || run.status == RUN_SKIPPED, "failed: %s %s", program, name);
    assert_exit(&run, 0);
    assert_lacks(run.err, "mtpool:");
    run_free(&run);
}
