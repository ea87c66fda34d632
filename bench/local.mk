# The peer benchmark: one set of sources, compiled once for each door. Only `make bench-programs`
# builds it. Other fragments add their programs to BENCH_TARGETS.

HARNESS_SOURCES = bench/harness/door.h bench/harness/harness.h bench/harness/harness.c \
	bench/harness/main.c bench/harness/spy.h bench/workloads/workloads.h
WORKLOAD_SOURCES = $(HARNESS_SOURCES) bench/harness/held.c bench/harness/placement.c \
	bench/workloads/list.h bench/workloads/spread.h \
	bench/workloads/aged.c bench/workloads/bursts.c bench/workloads/calls.c \
	bench/workloads/churn.c bench/workloads/exchange.c bench/workloads/latency.c \
	bench/workloads/load.c bench/workloads/pipeline.c bench/workloads/probes.c \
	bench/workloads/request.c bench/workloads/spawn.c bench/workloads/tide.c \
	bench/workloads/tree.c bench/workloads/mixed.c bench/workloads/replies.c \
	bench/workloads/documents.c bench/workloads/leftovers.c bench/workloads/crowd.c \
	bench/workloads/real_time.c

# -fno-plt spares the peers a jump in every call; -fno-builtin-* keeps every call in place.
WORKLOAD_FLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/bench -fno-plt \
	-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free
# Real executables, with no libtool script in front of them.
WORKLOAD_LINK = $(AM_LDFLAGS) -no-install
# Without an -rpath, libtool makes no shared object of a library that is never installed.
BENCH_SHARED_OBJECT = $(AM_LDFLAGS) -avoid-version -rpath $(abs_builddir)/bench

WORKLOAD_TARGETS = bench/via-mtpool bench/via-mtpool-unsized bench/via-malloc bench/via-sdallocx \
	bench/via-tc-sized bench/via-mi bench/via-mi-small bench/via-floor \
	bench/via-mtpool-static bench/via-mtpool-plugin bench/via-mtpool-calls \
	bench/via-mtpool-features
EXTRA_PROGRAMS += $(WORKLOAD_TARGETS)
EXTRA_LTLIBRARIES += bench/libworkloads.la bench/libspy.la
BENCH_TARGETS = $(WORKLOAD_TARGETS) bench/libspy.la

bench_via_mtpool_SOURCES = $(WORKLOAD_SOURCES)
bench_via_mtpool_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MTPOOL
bench_via_mtpool_LDFLAGS = $(WORKLOAD_LINK)
bench_via_mtpool_LDADD = libmtpool.la

bench_via_mtpool_unsized_SOURCES = $(WORKLOAD_SOURCES)
bench_via_mtpool_unsized_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MTPOOL_UNSIZED
bench_via_mtpool_unsized_LDFLAGS = $(WORKLOAD_LINK)
bench_via_mtpool_unsized_LDADD = libmtpool.la

bench_via_mtpool_static_SOURCES = $(WORKLOAD_SOURCES)
bench_via_mtpool_static_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MTPOOL
bench_via_mtpool_static_LDFLAGS = $(WORKLOAD_LINK) -static
bench_via_mtpool_static_LDADD = libmtpool.la

bench_via_mtpool_calls_SOURCES = $(WORKLOAD_SOURCES)
bench_via_mtpool_calls_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MTPOOL -DMTPOOL_NO_INLINE
bench_via_mtpool_calls_LDFLAGS = $(WORKLOAD_LINK)
bench_via_mtpool_calls_LDADD = libmtpool.la

bench_via_mtpool_features_SOURCES = $(HARNESS_SOURCES) bench/workloads/features.c
bench_via_mtpool_features_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MTPOOL -DFEATURES_ONLY
bench_via_mtpool_features_LDFLAGS = $(WORKLOAD_LINK)
bench_via_mtpool_features_LDADD = libmtpool.la

bench_libworkloads_la_SOURCES = $(WORKLOAD_SOURCES)
bench_libworkloads_la_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MTPOOL
bench_libworkloads_la_LIBTOOLFLAGS = --tag=disable-static
bench_libworkloads_la_LDFLAGS = $(BENCH_SHARED_OBJECT)
bench_libworkloads_la_LIBADD = libmtpool.la
bench_via_mtpool_plugin_SOURCES = bench/harness/host.c
bench_via_mtpool_plugin_LDFLAGS = $(WORKLOAD_LINK)
bench_via_mtpool_plugin_LDADD = bench/libworkloads.la

bench_via_malloc_SOURCES = $(WORKLOAD_SOURCES)
bench_via_malloc_CPPFLAGS = $(WORKLOAD_FLAGS)

bench_via_sdallocx_SOURCES = $(WORKLOAD_SOURCES)
bench_via_sdallocx_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_SDALLOCX

bench_via_tc_sized_SOURCES = $(WORKLOAD_SOURCES)
bench_via_tc_sized_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_TC_SIZED

bench_via_mi_SOURCES = $(WORKLOAD_SOURCES)
bench_via_mi_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MI

bench_via_mi_small_SOURCES = $(WORKLOAD_SOURCES)
bench_via_mi_small_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_MI_SMALL

bench_via_floor_SOURCES = $(WORKLOAD_SOURCES) bench/harness/floor.h bench/harness/floor.c
bench_via_floor_CPPFLAGS = $(WORKLOAD_FLAGS) -DDOOR_FLOOR

bench_libspy_la_SOURCES = bench/harness/spy.h bench/harness/spy.c
bench_libspy_la_LDFLAGS = $(BENCH_SHARED_OBJECT)

.PHONY: bench-programs
bench-programs: all $(BENCH_TARGETS)

CLEANFILES += $(WORKLOAD_TARGETS) bench/libworkloads.la bench/libspy.la
EXTRA_DIST += bench/run bench/runner bench/suites docs/benchmarks.md
