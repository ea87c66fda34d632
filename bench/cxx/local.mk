EXTRA_PROGRAMS += bench/via-cxx
BENCH_TARGETS += bench/via-cxx
CLEANFILES += bench/via-cxx

bench_via_cxx_SOURCES = bench/harness/harness.c bench/cxx/cxx.hpp bench/cxx/sources.hpp \
	bench/cxx/main.cpp bench/cxx/arenas.cpp bench/cxx/pools.cpp bench/cxx/containers.cpp
bench_via_cxx_CPPFLAGS = $(WORKLOAD_FLAGS)
bench_via_cxx_CXXFLAGS = $(AM_CXXFLAGS)
bench_via_cxx_LDFLAGS = $(WORKLOAD_LINK)
bench_via_cxx_LDADD = libmtpool.la
