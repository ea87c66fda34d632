if BUILD_SHARED
if BUILD_STATIC
tests_suite_SOURCES += tests/package/abi_test.c
endif
endif

EXTRA_DIST += tests/package/exports.txt

if HAVE_CRITERION
check_PROGRAMS += tests/package/manual_0_1 tests/package/manual_0_1_cxx tests/package/manual_0_2
endif
tests_suite_SOURCES += tests/package/old_source_test.c

tests_package_manual_0_1_CFLAGS = $(AM_CFLAGS) -std=c99
tests_package_manual_0_1_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_package_manual_0_1_LDADD = libmtpool.la

tests_package_manual_0_1_cxx_SOURCES = tests/package/manual_0_1_cxx.cpp
tests_package_manual_0_1_cxx_CXXFLAGS = $(AM_CXXFLAGS) -std=c++17
tests_package_manual_0_1_cxx_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_package_manual_0_1_cxx_LDADD = libmtpool.la

tests_package_manual_0_2_CFLAGS = $(AM_CFLAGS) -std=c99
tests_package_manual_0_2_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_package_manual_0_2_LDADD = libmtpool.la
