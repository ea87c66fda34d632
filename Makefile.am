ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra
AM_CXXFLAGS = -pthread -Wall -Wextra
AM_LDFLAGS = -pthread

# Each folder's fragment adds to these.
lib_LTLIBRARIES =
include_HEADERS = include/mtpool.h include/mtpool_inline.h
bin_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
EXTRA_LTLIBRARIES =
dist_man_MANS =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE

include lib/local.mk
