/* Runs the whole-process cases from the suite. */
#include "support/cases.h"

#define CASES BUILT("tests/process/cases")

TEST_CASES(process, cases, CASES, "", NULL)
