if HAVE_CRITERION
check_PROGRAMS += tests/cxx/cases
endif

tests_suite_SOURCES += tests/cxx/header_test.c

tests_cxx_cases_SOURCES = tests/cxx/check.hpp tests/cxx/main.cpp tests/cxx/allocator.cpp \
	tests/cxx/objects.cpp tests/cxx/failure.cpp
tests_cxx_cases_CXXFLAGS = $(AM_CXXFLAGS) -std=c++17
tests_cxx_cases_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_cxx_cases_LDADD = libmtpool.la
