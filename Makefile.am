ACLOCAL_AMFLAGS = -I m4

# CPPFLAGS, CFLAGS, CXXFLAGS and LDFLAGS are the user's, and come after these.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include $(ABI_CPPFLAGS)
AM_CFLAGS = -pthread -Wall -Wextra
AM_CXXFLAGS = -pthread -Wall -Wextra
AM_LDFLAGS = -pthread

# Libtool's current:revision:age, which follows the ABI and not the release number.
ABI_VERSION = 2:0:1

# Unwind tables let a C++ out-of-memory handler throw through the library. -fno-plt here, and
# -Bsymbolic-functions below, save a jump in its calls to libc and to itself.
LIBMTPOOL_COMPILE_FLAGS = $(AM_CFLAGS) -fvisibility=hidden -funwind-tables -fno-plt
# nodelete: a thread may exit, and run the library's destructor, after the last dlclose.
LIBMTPOOL_LDFLAGS = $(AM_LDFLAGS) -version-info $(ABI_VERSION) -Wl,-z,nodelete \
	-Wl,-Bsymbolic-functions -Wl,--version-script=$(top_srcdir)/lib/mtpool.map
EXTRA_libmtpool_la_DEPENDENCIES = lib/mtpool.map

# Each folder's fragment adds to these.
lib_LTLIBRARIES =
include_HEADERS = include/mtpool.h include/mtpool_inline.h include/mtpool.hpp
bin_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
EXTRA_LTLIBRARIES =
dist_man_MANS =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE quickstart lib/mtpool.map lib/mtpool-malloc.c \
	tests/model/fork.pml tests/model/reclaim.pml

include lib/local.mk
include lib/dropin/local.mk
include packaging/local.mk
include tests/local.mk
include tests/package/local.mk
include tests/cxx/local.mk
include tests/dropin/local.mk
include bench/local.mk
include bench/stress/local.mk
include bench/server/local.mk
include tests/tools/local.mk
include docs/local.mk
include tests/docs/local.mk
include bench/cxx/local.mk
include bench/programs/local.mk

# Builds all that `make check` runs, without running it.
.PHONY: check-programs
check-programs: all $(check_LTLIBRARIES) $(check_PROGRAMS)

if HAVE_CRITERION
# Automake counts programs; Criterion counts tests.
check-local: check-TESTS
	@grep Synthesis tests/suite.log
else
check-local:
	@echo 'The tests need Criterion (libcriterion-dev): install it and configure again.' >&2; exit 1
endif
