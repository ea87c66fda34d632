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
