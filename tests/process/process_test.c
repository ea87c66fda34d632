/* Runs the whole-process cases from the suite. */
#include "support/cases.h"

#define CASES BUILT("tests/process/cases")

TEST_CASES(process, cases, CASES, "", NULL)
TEST_CASES(process, on_a_stand_in_system, BUILT("tests/process/stand-in"), "", NULL)
TEST_CASES(parts, cases, BUILT("tests/parts/parts"), "", NULL)
