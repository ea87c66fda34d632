/* Runs a program from a Criterion test, and keeps what it printed and how it ended.
 *
 *     struct run run = RUN(.argv = LIST(BUILT("prog"), "--help"), .env = LIST("MTPOOL_DEBUG=1"));
 *     assert_exit(&run, 0);
 *     assert_contains(run.out, "usage");
 *     run_free(&run); */
#ifndef TESTS_RUN_H
#define TESTS_RUN_H

#include <criterion/criterion.h>
#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, nullptr})
#define BUILT(path) (TOP_BUILDDIR "/" path)
#define SOURCE(path) (TOP_SRCDIR "/" path)

enum { RUN_SKIPPED = 77 }; /* automake's exit status for a test that cannot run here */

struct command {
    const char *const *argv; /* argv[0] is looked up in PATH */
    const char *const *env;  /* NAME=value, added to ours, of which no MTPOOL_* is passed on */
    const char *input;       /* all of stdin; empty by default */
    unsigned timeout;        /* seconds, 60 by default; then its process group is killed */
};

struct run {
    int status; /* exit status, or -1 after a signal */
    int signal; /* the signal that ended it, or 0 */
    char *out, *err;
};

/* Fails the test if the program cannot be started, or runs out of time. */
struct run run_command(struct command command);
#define RUN(...) run_command((struct command){__VA_ARGS__})
void run_free(struct run *run);

/* Fails the test, showing the output, on any other ending; but RUN_SKIPPED skips it. */
void assert_exit(const struct run *run, int status);

size_t count_occurrences(const char *text, const char *part);

#define assert_contains(text, part)                                                                \
    cr_assert(strstr(text, part), "no \"%s\" in:\n%s", (part), (text))
#define assert_lacks(text, part)                                                                   \
    cr_assert(!strstr(text, part), "unexpected \"%s\" in:\n%s", (part), (text))

#endif
