# Every Criterion test is in one program, tests/suite, so that its summary is the count. Other
# fragments add to tests_suite_SOURCES, under HAVE_CRITERION.

if HAVE_CRITERION
check_PROGRAMS += tests/suite
TESTS += tests/suite
endif

tests_suite_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests \
	-DTOP_BUILDDIR='"$(abs_top_builddir)"' -DTOP_SRCDIR='"$(abs_top_srcdir)"'
tests_suite_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_suite_LDADD = libmtpool.la $(CRITERION_LIBS)
tests_suite_SOURCES = tests/support/run.c tests/support/run.h tests/support/run_test.c
tests_suite_SOURCES += tests/support/cases.c tests/support/cases.h $(TEST_COMMON) \
	tests/process/process_test.c

TEST_COMMON = tests/support/common.c tests/support/common.h

# Whole-process cases need no Criterion. Those behind door.h also build on malloc: -DDOOR_MALLOC.
CASE_RUNNER = $(TEST_COMMON) tests/process/case.c tests/process/case.h tests/process/door.h \
	tests/process/work.c tests/process/work.h
DOOR_CASES = tests/process/exit.c tests/process/fork.c tests/process/memory.c \
	tests/process/reclaim.c tests/process/threads.c

CASE_TARGETS = tests/process/cases$(EXEEXT)
check_PROGRAMS += tests/process/cases
tests_process_cases_SOURCES = $(CASE_RUNNER) $(DOOR_CASES)
tests_process_cases_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_process_cases_LDADD = libmtpool.la

EXTRA_DIST += tests/process/run-cases

.PHONY: case-programs check-cases
case-programs: $(CASE_TARGETS)
check-cases: case-programs
	$(top_srcdir)/tests/process/run-cases $(CASE_TARGETS)
