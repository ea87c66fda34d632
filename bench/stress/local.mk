bin_PROGRAMS += mtpool-stress

# Its options are spelled as the settings are, so it shares their parser. It takes the static
# library, where there is one, to run from the build tree or any prefix as it is.
mtpool_stress_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib/base
mtpool_stress_LDFLAGS = $(AM_LDFLAGS) -static
mtpool_stress_LDADD = libmtpool.la
mtpool_stress_SOURCES = \
	bench/stress/main.c \
	bench/stress/options.c bench/stress/options.h \
	bench/stress/outcome.h bench/stress/random.h \
	bench/stress/report.c bench/stress/report.h \
	bench/stress/run.c bench/stress/run.h \
	bench/stress/sizes.c bench/stress/sizes.h \
	bench/stress/sweep.c bench/stress/sweep.h \
	bench/stress/measure.c bench/stress/measure.h \
	bench/stress/watch.c bench/stress/watch.h \
	bench/stress/worker.c bench/stress/worker.h
if !BUILD_STATIC
mtpool_stress_SOURCES += lib/base/parse.c
endif
