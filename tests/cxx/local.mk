if HAVE_CRITERION
check_PROGRAMS += tests/cxx/cases
endif

tests_suite_SOURCES += tests/cxx/header_test.c

tests_cxx_cases_SOURCES = $(TEST_COMMON) tests/process/case.c tests/cxx/helpers.hpp \
	tests/cxx/allocator.cpp tests/cxx/arena.cpp \
	tests/cxx/objects.cpp tests/cxx/failure.cpp tests/cxx/unloading.cpp
tests_cxx_cases_CPPFLAGS = $(AM_CPPFLAGS)
tests_cxx_cases_CXXFLAGS = $(AM_CXXFLAGS)
tests_cxx_cases_LDFLAGS = $(AM_LDFLAGS) -no-install -export-dynamic
tests_cxx_cases_LDADD = libmtpool.la -ldl

if HAVE_CRITERION
if BUILD_SHARED
check_LTLIBRARIES += tests/cxx/sharing.la tests/cxx/isolated.la
tests_cxx_cases_CPPFLAGS += -DPLUGINS='"$(abs_top_builddir)/tests/cxx/.libs"'
endif
endif

# One plugin, built to share the program's memory resource, and built to have its own.
CXX_PLUGIN_CXXFLAGS = $(AM_CXXFLAGS) -shared -fvisibility=hidden
CXX_PLUGIN_LDFLAGS = $(AM_LDFLAGS) -shared -module -avoid-version -rpath $(libdir)
EXTRA_DIST += tests/cxx/isolated.map

tests_cxx_sharing_la_SOURCES = tests/cxx/plugin.cpp
tests_cxx_sharing_la_CXXFLAGS = $(CXX_PLUGIN_CXXFLAGS)
tests_cxx_sharing_la_LDFLAGS = $(CXX_PLUGIN_LDFLAGS)
tests_cxx_sharing_la_LIBADD = libmtpool.la

tests_cxx_isolated_la_SOURCES = tests/cxx/plugin.cpp
tests_cxx_isolated_la_CXXFLAGS = $(CXX_PLUGIN_CXXFLAGS)
tests_cxx_isolated_la_LDFLAGS = $(CXX_PLUGIN_LDFLAGS) \
	-Wl,--version-script=$(srcdir)/tests/cxx/isolated.map
tests_cxx_isolated_la_LIBADD = libmtpool.la
