/* Makes a Criterion test of each case of a program built on process/case.h. */
#ifndef TESTS_CASES_H
#define TESTS_CASES_H

#include "run.h"

#include <criterion/parameterized.h>

struct listed_case {
    char name[128];
};

/* The cases whose names start with `prefix`. */
struct criterion_test_params list_cases(const char *program, const char *prefix);
/* Expects status 0, and nothing from the library on stderr. */
void run_case(const char *program, const char *name, const char *const *env);

#define TEST_CASES(suite, test, program, prefix, env)                                              \
    ParameterizedTestParameters(suite, test)                                                       \
    {                                                                                              \
        return list_cases(program, prefix);                                                        \
    }                                                                                              \
    ParameterizedTest(struct listed_case *listed, suite, test)                                     \
    {                                                                                              \
        run_case(program, listed->name, env);                                                      \
    }

#endif
