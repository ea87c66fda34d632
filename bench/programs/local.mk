EXTRA_LTLIBRARIES += bench/programs/mi_malloc.la
BENCH_TARGETS += bench/programs/mi_malloc.la
CLEANFILES += bench/programs/mi_malloc.la

bench_programs_mi_malloc_la_SOURCES = bench/programs/mi_malloc.c
bench_programs_mi_malloc_la_CFLAGS = $(AM_CFLAGS) -fno-plt -fno-builtin
bench_programs_mi_malloc_la_LDFLAGS = -module -avoid-version -rpath $(libdir)

EXTRA_DIST += bench/programs/launch bench/programs/inputs
