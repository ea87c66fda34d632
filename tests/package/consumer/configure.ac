AC_INIT([consumer], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
AC_PROG_CC
LIBMTPOOL_CHECK([99], [AC_MSG_ERROR([accepted a version that is too old])], [:])
LIBMTPOOL_CHECK([0.1])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
