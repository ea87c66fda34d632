if HAVE_CRITERION
if BUILD_SHARED
check_PROGRAMS += tests/dropin/cases tests/dropin/contracts tests/dropin/operators \
	tests/dropin/replaced
check_LTLIBRARIES += tests/dropin/plugin.la
tests_suite_SOURCES += tests/dropin/dropin_test.c tests/dropin/neighbours_test.c
endif
endif

EXTRA_DIST += tests/dropin/compare tests/dropin/memcached.pl

# The C programs link the drop-in.
tests_dropin_cases_SOURCES = $(CASE_RUNNER) $(DOOR_CASES) tests/dropin/libc.c
tests_dropin_cases_CPPFLAGS = $(AM_CPPFLAGS) -DDOOR_MALLOC -fno-builtin
tests_dropin_cases_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_dropin_cases_LDADD = libmtpool-malloc.la libmtpool.la

tests_dropin_contracts_SOURCES = $(CASE_RUNNER) tests/dropin/contracts.c tests/dropin/loading.c \
	tests/dropin/aliases.c tests/dropin/info.c tests/dropin/jemalloc.c
tests_dropin_contracts_CPPFLAGS = $(AM_CPPFLAGS) -fno-builtin \
	-DPLUGIN='"$(abs_top_builddir)/tests/dropin/.libs/plugin.so"'
tests_dropin_contracts_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_dropin_contracts_LDADD = libmtpool-malloc.la libmtpool.la

# The C++ ones have it preloaded.
OPERATOR_SOURCES = $(TEST_COMMON) tests/process/case.c tests/dropin/operators.cpp
OPERATOR_FLAGS = $(AM_CXXFLAGS) -fsized-deallocation

tests_dropin_operators_SOURCES = $(OPERATOR_SOURCES)
tests_dropin_operators_CXXFLAGS = $(OPERATOR_FLAGS)
tests_dropin_operators_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_dropin_operators_LDADD = libmtpool.la

tests_dropin_replaced_SOURCES = $(OPERATOR_SOURCES)
tests_dropin_replaced_CXXFLAGS = $(OPERATOR_FLAGS) -DREPLACE_OPERATORS
tests_dropin_replaced_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_dropin_replaced_LDADD = libmtpool.la

tests_dropin_plugin_la_SOURCES = $(OPERATOR_SOURCES)
tests_dropin_plugin_la_CFLAGS = $(AM_CFLAGS)
tests_dropin_plugin_la_CXXFLAGS = $(OPERATOR_FLAGS)
tests_dropin_plugin_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -rpath $(libdir)
tests_dropin_plugin_la_LIBADD = libmtpool.la
