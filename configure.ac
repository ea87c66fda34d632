AC_PREREQ([2.71])
AC_INIT([mtpool], [0.3.0])
AC_CONFIG_SRCDIR([include/mtpool.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#if defined(__clang__) ? __clang_major__ < 22 : __GNUC__ < 16
#error too old
#endif
]])], [], [AC_MSG_ERROR([mtpool needs gcc 16 or clang 22, and $CC is older: name another in CC])])
AC_PROG_CXX
CC="$CC -std=gnu23"
CXX="$CXX -std=c++23"
AC_PROG_SED
AM_PROG_AR
dnl Position-independent, so that libmtpool.a can go into a shared object.
LT_INIT([pic-only])

dnl For the CMake version file.
AC_COMPUTE_INT([POINTER_BYTES], [sizeof(void *)], [], [AC_MSG_FAILURE([cannot size a pointer])])
AC_SUBST([POINTER_BYTES])

dnl glibc keeps spare static TLS for libraries that dlopen loads late; musl keeps none.
AC_ARG_ENABLE([dynamic-tls],
    [AS_HELP_STRING([--enable-dynamic-tls],
        [use the dynamic TLS model, and no inline fast paths @<:@default: except on glibc@:>@])],
    [],
    [AC_CHECK_DECL([__GLIBC__], [enable_dynamic_tls=no], [enable_dynamic_tls=yes])])
AS_CASE([$enable_dynamic_tls],
    [yes], [ABI_CPPFLAGS=-DMTPOOL_NO_INLINE],
    [no], [ABI_CPPFLAGS=],
    [AC_MSG_ERROR([--enable-dynamic-tls takes yes or no, not '$enable_dynamic_tls'])])
AC_SUBST([ABI_CPPFLAGS])
AM_CONDITIONAL([DYNAMIC_TLS], [test "$enable_dynamic_tls" = yes])
AM_CONDITIONAL([BUILD_SHARED], [test "$enable_shared" = yes])
AM_CONDITIONAL([BUILD_STATIC], [test "$enable_static" = yes])

AC_ARG_VAR([LOWDOWN], [the Markdown translator that makes the man pages, or "no"])
AC_CHECK_PROG([LOWDOWN], [lowdown], [lowdown], [no])
have_man_pages=yes
AS_IF([test "$LOWDOWN" = no && test ! -f "$srcdir/docs/mtpool.3"],
    [have_man_pages=no
    AC_MSG_WARN([without lowdown, the man pages are left out])])
AM_CONDITIONAL([HAVE_LOWDOWN], [test "$LOWDOWN" != no])
AM_CONDITIONAL([HAVE_MAN_PAGES], [test "$have_man_pages" = yes])

dnl The rest is for tests and benchmarks. Nothing that is installed needs any of it.

AC_CHECK_LIB([criterion], [criterion_initialize], [AC_SUBST([CRITERION_LIBS], [-lcriterion])])
AM_CONDITIONAL([HAVE_CRITERION], [test -n "$CRITERION_LIBS"])

AC_CHECK_LIB([event_pthreads], [evthread_use_pthreads],
    [AC_SUBST([LIBEVENT_LIBS], ['-levent_pthreads -levent_core'])], [], [-levent_core])
AM_CONDITIONAL([HAVE_LIBEVENT], [test -n "$LIBEVENT_LIBS"])
AC_CHECK_LIB([lua5.4], [lua_newstate], [have_lua=yes])
AM_CONDITIONAL([HAVE_LUA], [test "$have_lua" = yes])
AC_CHECK_LIB([sqlite3], [sqlite3_config], [have_sqlite=yes])
AM_CONDITIONAL([HAVE_SQLITE], [test "$have_sqlite" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
