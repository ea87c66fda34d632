lib_LTLIBRARIES += libmtpool.la
libmtpool_la_CFLAGS = $(LIBMTPOOL_COMPILE_FLAGS)
libmtpool_la_LDFLAGS = $(LIBMTPOOL_LDFLAGS)

# From the top layer down. A file includes only what is listed after it.
libmtpool_la_SOURCES = \
	lib/alloc.c lib/free.c lib/resize.c lib/entry.h lib/contents.h \
	lib/control.c \
	lib/objpool.c lib/store_spans.c lib/store_malloc.c lib/store.h \
	lib/process.c lib/process.h \
	lib/stats.c lib/stats.h \
	lib/census.c lib/census.h \
	lib/oom.c lib/oom.h \
	lib/block.c lib/block.h \
	lib/debug.c lib/debug.h \
	lib/first_level.c lib/first_level.h \
	lib/reclaim.c lib/reclaim.h \
	lib/lanes.c lib/lanes.h lib/bound.h \
	lib/registry.c lib/registry.h \
	lib/lease.c lib/lease.h \
	lib/cache.c lib/cache.h \
	lib/budget.c lib/budget.h \
	lib/pool.c lib/pool.h \
	lib/batch.c lib/batch.h \
	lib/limit.c lib/limit.h \
	lib/shard.c lib/shard.h \
	lib/chunk.c lib/chunk.h \
	lib/pagemap.c lib/pagemap.h \
	lib/span.c lib/span.h \
	lib/meta.c lib/meta.h \
	lib/settings.c lib/settings.h \
	lib/parse.c lib/parse.h \
	lib/lock.c lib/lock.h \
	lib/report.c lib/report.h \
	lib/os.c lib/os.h \
	lib/dropin.h lib/sizes.h lib/ring.h lib/base.h
