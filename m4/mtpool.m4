# serial 1
#
# LIBMTPOOL_CHECK([MINIMUM-VERSION], [ACTION-IF-FOUND], [ACTION-IF-NOT-FOUND])
#
# Finds mtpool with pkg-config, substitutes LIBMTPOOL_CFLAGS and LIBMTPOOL_LIBS, and defines
# HAVE_LIBMTPOOL. Without ACTION-IF-NOT-FOUND, a missing library stops configure.
#
# The names do not start with MTPOOL_, since the library takes such variables for its settings.
#
# SPDX-License-Identifier: MIT
AC_DEFUN([LIBMTPOOL_CHECK],
    [PKG_CHECK_MODULES([LIBMTPOOL], [mtpool >= m4_default([$1], [0])],
        [AC_DEFINE([HAVE_LIBMTPOOL], [1], [Define to 1 if you have mtpool.])
        $2],
        [$3])])
