/* Runs the cases of mtpool.hpp, on the pool and again in debug mode, which checks every size. */
#include "support/cases.h"

#define CASES BUILT("tests/cxx/cases")

TEST_CASES(cxx, on_the_pool, CASES, "", nullptr)
TEST_CASES(cxx, in_debug_mode, CASES, "", LIST("MTPOOL_DEBUG=1"))
