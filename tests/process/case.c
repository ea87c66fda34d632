#include "case.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { FAILED = 1, MISUSED = 2, SKIPPED = 77 };

static struct test_case *cases, **last = &cases;
static bool emulated;

void add_case(struct test_case *added)
{
    *last = added;
    last = &added->next;
}

void fail(const char *file, int line, const char *claim)
{
    printf("%s:%d: not so: %s\n", file, line, claim);
    fflush(stdout);
    _exit(FAILED);
}

void check_order(const char *file, int line, const char *claim, size_t a, size_t b, bool or_less)
{
    if (a == b || (or_less && a < b))
        return;
    char values[512];
    snprintf(values, sizeof values, "%s, with %zu and %zu", claim, a, b);
    fail(file, line, values);
}

void skip_if(bool condition, const char *reason)
{
    if (!condition)
        return;
    fprintf(stderr, "%s\n", reason);
    _exit(SKIPPED);
}

/* qemu-user gives itself away by accepting a limit on address space, and ignoring it. */
static bool ignores_address_limits()
{
    struct rlimit before, after;
    getrlimit(RLIMIT_AS, &before);
    setrlimit(RLIMIT_AS, &(struct rlimit){INT32_MAX, before.rlim_max});
    getrlimit(RLIMIT_AS, &after);
    setrlimit(RLIMIT_AS, &before);
    return after.rlim_cur > INT32_MAX;
}

bool is_emulated()
{
    return emulated;
}

size_t scaled(size_t count)
{
    return SANITIZED || emulated ? (count + 9) / 10 : count;
}

int main(int argc, char **argv)
{
    emulated = !SANITIZED && ignores_address_limits();
    const char *wanted = argc == 2 ? argv[1] : "";
    bool listing = strcmp(wanted, "--list") == 0;
    for (const struct test_case *each = cases; each; each = each->next) {
        if (listing) {
            puts(each->name);
        } else if (strcmp(wanted, each->name) == 0) {
            each->run();
            return 0;
        }
    }
    if (!listing)
        fprintf(stderr, "%s: no case '%s'; --list names them\n", argv[0], wanted);
    return listing ? 0 : MISUSED;
}
