/* The manual keeps up with the header and the examples. */
#include "support/run.h"

#define CHECK(name)                                                                                \
    Test(manual, name)                                                                             \
    {                                                                                              \
        check(#name);                                                                              \
    }

static void check(const char *name)
{
    struct run run = RUN(.argv = LIST("bash", SOURCE("tests/docs/check_manual.sh"), name,
                                      TOP_SRCDIR, TOP_BUILDDIR));
    assert_exit(&run, 0);
    cr_assert_str_empty(run.out, "%s", run.out);
    run_free(&run);
}

CHECK(every_call_has_a_man_page)
CHECK(every_setting_and_statistic_has_a_row)
CHECK(man_pages_pass_lint)
CHECK(man_pages_show_no_markdown)
CHECK(readme_and_recipes_quote_the_examples)
