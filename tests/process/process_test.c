/* Runs the whole-process cases from the suite. */
#include "support/cases.h"

#define CASES BUILT("tests/process/cases")

TEST_CASES(process, cases, CASES, "", nullptr)
TEST_CASES(process, on_a_stand_in_system, BUILT("tests/process/stand-in"), "", nullptr)
TEST_CASES(parts, cases, BUILT("tests/parts/parts"), "", nullptr)
