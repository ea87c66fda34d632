tests_suite_SOURCES += tests/tools/stress_test.c tests/tools/stress_parts_test.c \
	bench/stress/sweep.c bench/stress/measure.c tests/tools/server_test.c
EXTRA_DIST += tests/tools/with_server.sh

# mtpool-stress on an allocator with a planted fault.
check_PROGRAMS += tests/tools/faulty-stress
tests_tools_faulty_stress_SOURCES = $(mtpool_stress_SOURCES) tests/tools/faulty_allocator.c
tests_tools_faulty_stress_CPPFLAGS = $(mtpool_stress_CPPFLAGS) -DMTPOOL_NO_INLINE
tests_tools_faulty_stress_LDFLAGS = $(mtpool_stress_LDFLAGS) -Wl,--wrap=mtpool_alloc
tests_tools_faulty_stress_LDADD = libmtpool.la
