if BUILD_SHARED
lib_LTLIBRARIES += libmtpool-malloc.la
endif

libmtpool_malloc_la_SOURCES = lib/dropin/allocate.h lib/dropin/malloc.c lib/dropin/new.c \
	lib/dropin/info.c lib/dropin/jemalloc.c \
	lib/dropin/loader.c lib/dropin/next.c lib/dropin/next.h \
	lib/dropin/cxx_runtime.c lib/dropin/cxx_runtime.h
# no-plt saves a jump on each call that leaves for the library.
libmtpool_malloc_la_CFLAGS = $(LIBMTPOOL_COMPILE_FLAGS) -shared -fno-plt
libmtpool_malloc_la_LDFLAGS = $(AM_LDFLAGS) -shared -version-info $(ABI_VERSION) -Wl,-z,nodelete
libmtpool_malloc_la_LIBADD = libmtpool.la -ldl
