lib_LTLIBRARIES += libmtpool.la
libmtpool_la_CFLAGS = $(LIBMTPOOL_COMPILE_FLAGS)
libmtpool_la_LDFLAGS = $(LIBMTPOOL_LDFLAGS)

# Built as one file, as a project that vendors it does, so that calls between layers can be inlined.
libmtpool_la_SOURCES = lib/mtpool.c
EXTRA_libmtpool_la_SOURCES = \
	lib/base/base.h lib/base/bits.h lib/base/cpu.c lib/base/cpu.h lib/base/dropin.h \
	lib/base/gate.c lib/base/gate.h lib/base/lock.c lib/base/lock.h lib/base/message.c \
	lib/base/message.h lib/base/meta.c lib/base/meta.h lib/base/os.c lib/base/os.h \
	lib/base/parse.c lib/base/parse.h lib/base/ring.h lib/base/settings.c \
	lib/base/settings.h lib/base/sizes.c lib/base/sizes.h lib/base/ticker.c \
	lib/base/ticker.h \
	lib/pages/contents.c lib/pages/contents.h lib/pages/growth.c lib/pages/growth.h \
	lib/pages/heap.c lib/pages/heap.h lib/pages/huge.c lib/pages/huge.h lib/pages/mapping.c \
	lib/pages/mapping.h lib/pages/mend.c lib/pages/mend.h lib/pages/pagemap.c \
	lib/pages/pagemap.h lib/pages/release.c lib/pages/release.h lib/pages/retain.c \
	lib/pages/retain.h lib/pages/zone.c lib/pages/zone.h \
	lib/pool/bin.c lib/pool/bin.h lib/pool/bucket.c lib/pool/client.h lib/pool/colour.h \
	lib/pool/first_level.c lib/pool/first_level.h lib/pool/idle.c lib/pool/idle.h \
	lib/pool/large.c lib/pool/large.h lib/pool/limit.c lib/pool/limit.h lib/pool/mark.h \
	lib/pool/mend.c lib/pool/mend.h lib/pool/pool.c lib/pool/pool.h lib/pool/request.h \
	lib/pool/shard.h lib/pool/span.c lib/pool/span.h lib/pool/spares.c lib/pool/spares.h \
	lib/pool/surplus.c lib/pool/surplus.h lib/pool/sweep.c lib/pool/sweep.h \
	lib/pool/vector.c lib/pool/vector.h \
	lib/cache/alive.c lib/cache/alive.h lib/cache/batch.c lib/cache/batch.h \
	lib/cache/block.c lib/cache/block.h lib/cache/budget.c lib/cache/budget.h \
	lib/cache/cache.c lib/cache/cache.h lib/cache/lease.c lib/cache/lease.h lib/cache/list.c \
	lib/cache/list.h lib/cache/miss.c lib/cache/miss.h lib/cache/reclaim.c \
	lib/cache/reclaim.h lib/cache/registry.c lib/cache/registry.h lib/cache/room.c \
	lib/cache/room.h lib/cache/runs.c lib/cache/runs.h lib/cache/shelf.h \
	lib/objpool/bound.h lib/objpool/lanes.h lib/objpool/roll.c lib/objpool/roll.h \
	lib/objpool/store.h lib/objpool/store_lanes.c lib/objpool/store_malloc.c \
	lib/objpool/store_spans.c \
	lib/debug/debug.h lib/debug/malloc_blocks.c lib/debug/poison.h lib/debug/pool_blocks.c \
	lib/observe/background.c lib/observe/background.h lib/observe/census.c \
	lib/observe/census.h lib/observe/housekeeping.c lib/observe/housekeeping.h \
	lib/observe/output.c lib/observe/output.h lib/observe/profile.c lib/observe/profile.h \
	lib/observe/quiet_thread.c lib/observe/quiet_thread.h lib/observe/report.c \
	lib/observe/report.h lib/observe/report_dir.c lib/observe/report_dir.h \
	lib/observe/samples.c lib/observe/samples.h lib/observe/stack.c lib/observe/stack.h \
	lib/observe/stats.c lib/observe/stats.h lib/observe/validate.c \
	lib/api/alloc.c lib/api/alloc.h lib/api/arena.c lib/api/control.c lib/api/copy.h \
	lib/api/entries.c lib/api/fork.c lib/api/fork.h lib/api/free.c lib/api/objpool.c \
	lib/api/oom.c lib/api/oom.h lib/api/process.c lib/api/process.h lib/api/resize.c \
	lib/api/route.h lib/api/thread_exit.c lib/api/thread_exit.h lib/api/unload.c \
	lib/api/unload.h
