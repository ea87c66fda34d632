if HAVE_LIBEVENT
check_PROGRAMS += bench/server/kv-server bench/server/kv-server-malloc
BENCH_TARGETS += bench/server/kv-server bench/server/kv-server-malloc
endif

bench_server_kv_server_SOURCES = bench/server/main.c bench/server/memory.h \
	bench/server/commands.c bench/server/commands.h \
	bench/server/request.c bench/server/request.h \
	bench/server/store.c bench/server/store.h
bench_server_kv_server_LDFLAGS = $(AM_LDFLAGS) -no-install
bench_server_kv_server_LDADD = libmtpool.la $(LIBEVENT_LIBS)

bench_server_kv_server_malloc_SOURCES = $(bench_server_kv_server_SOURCES)
bench_server_kv_server_malloc_CPPFLAGS = $(AM_CPPFLAGS) -DON_MALLOC
bench_server_kv_server_malloc_LDADD = $(LIBEVENT_LIBS)
