// Runs the cases whose names start with the argument, or all of them, and prints each name.
#include "check.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

static const test_case *cases;

test_case::test_case(const char *case_name, void (*case_run)()) noexcept
    : name(case_name), run(case_run), next(cases)
{
    cases = this;
}

void check_failed(const char *file, int line, const char *condition)
{
    std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    std::_Exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    const char *prefix = argc > 1 ? argv[1] : "";
    bool found = false;
    for (const test_case *each = cases; each; each = each->next) {
        if (std::strncmp(each->name, prefix, std::strlen(prefix)) != 0)
            continue;
        std::fprintf(stderr, "%s\n", each->name);
        std::size_t before = live_bytes();
        each->run();
        CHECK(live_bytes() == before);
        found = true;
    }
    CHECK(found);
}
