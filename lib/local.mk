lib_LTLIBRARIES += libmtpool.la
libmtpool_la_SOURCES = lib/dropin.h
