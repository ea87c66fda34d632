bin_PROGRAMS = autoconf-shared
autoconf_shared_SOURCES = consumer.c
autoconf_shared_CFLAGS = $(LIBMTPOOL_CFLAGS)
autoconf_shared_LDADD = $(LIBMTPOOL_LIBS)
