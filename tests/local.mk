# Every Criterion test is in one program, tests/suite, so that its summary is the count. Other
# fragments add to tests_suite_SOURCES, under HAVE_CRITERION.

if HAVE_CRITERION
check_PROGRAMS += tests/suite
TESTS += tests/suite
endif

tests_suite_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests \
	-DTOP_BUILDDIR='"$(abs_top_builddir)"' -DTOP_SRCDIR='"$(abs_top_srcdir)"' \
	-DTEST_COMPILER='"$(CC) $(ABI_CPPFLAGS) $(CFLAGS) $(LDFLAGS)"' \
	-DTEST_ABI_FLAGS='"$(ABI_CPPFLAGS)"'
tests_suite_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_suite_LDADD = libmtpool.la $(CRITERION_LIBS)
tests_suite_SOURCES = tests/support/run.c tests/support/run.h tests/support/run_test.c
tests_suite_SOURCES += tests/support/cases.c tests/support/cases.h $(TEST_COMMON) \
	tests/support/scratch.c tests/support/scratch.h \
	tests/process/process_test.c tests/unit/unit.h \
	tests/unit/blocks.c tests/unit/environment.c tests/unit/giving_back.c tests/unit/misuse.c \
	tests/unit/linking.c tests/unit/every_size.c tests/unit/pprof.c tests/unit/report_files.c \
	tests/unit/objpool.c tests/unit/parser.c lib/base/parse.c tests/unit/realloc.c \
	tests/unit/running_out.c tests/unit/settings.c tests/unit/statistics.c tests/unit/typed.c
EXTRA_DIST += tests/unit/read_prometheus.py tests/subjects/buggy.c tests/subjects/early.c \
	tests/subjects/forking.c tests/subjects/plugin.c tests/subjects/plugin_host.c \
	tests/subjects/preinit.c tests/subjects/fragile_malloc.c tests/subjects/hooked.c \
	tests/subjects/hooked.h tests/subjects/hooked_host.c tests/subjects/old_dlsym.c \
	tests/subjects/outputs.c tests/subjects/pinned.c tests/subjects/racing.c \
	tests/subjects/threaded.c tests/subjects/wrapping.c tests/subjects/leaky.c \
	tests/subjects/unwinding.c tests/subjects/reloading.c tests/subjects/locking.c \
	tests/subjects/abandoning.c tests/subjects/detached.c tests/subjects/cancelled.c \
	tests/subjects/unloading.c tests/subjects/asking.c

TEST_COMMON = tests/support/common.c tests/support/common.h

# Whole-process cases need no Criterion. Those behind door.h also build on malloc: -DDOOR_MALLOC.
CASE_RUNNER = $(TEST_COMMON) tests/process/case.c tests/process/case.h tests/process/door.h \
	tests/process/work.c tests/process/work.h
DOOR_CASES = tests/process/exit.c tests/process/fork.c tests/process/memory.c \
	tests/process/reclaim.c tests/process/threads.c tests/process/correct.c \
	tests/process/fork_hooks.h tests/process/fork_waits.c tests/process/buffers.c \
	tests/process/retain.c tests/process/survivors.c tests/process/unmapping.c \
	tests/process/compact.c tests/process/resident_limit.c tests/process/profile.c

CASE_TARGETS = tests/process/cases$(EXEEXT) tests/process/stand-in$(EXEEXT) \
	tests/parts/parts$(EXEEXT)
check_PROGRAMS += tests/process/cases tests/process/stand-in
tests_process_cases_SOURCES = $(CASE_RUNNER) $(DOOR_CASES) tests/process/fiber.c \
	tests/process/arenas.c \
	tests/process/handler.c tests/process/model.c tests/process/objpool.c tests/process/sandbox.c
tests_process_cases_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_process_cases_LDADD = libmtpool.la

tests_process_stand_in_SOURCES = $(CASE_RUNNER) tests/process/stand_in.c tests/process/stand_in.h \
	tests/process/clock.c tests/process/interruptions.c tests/process/machines.c \
	tests/process/refusals.c tests/process/background.c tests/process/cliffs.c \
	tests/process/housekeeping.c tests/process/sharing.c tests/process/unnoticed.c \
	tests/process/torn_forks.c tests/process/pages.c tests/process/reuse.c \
	tests/process/inside.c tests/process/inside.h
tests_process_stand_in_LDFLAGS = $(AM_LDFLAGS) -static \
	-Wl,--wrap=mmap,--wrap=munmap,--wrap=madvise,--wrap=sysconf,--wrap=getauxval,--wrap=syscall \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free \
	-Wl,--wrap=sched_getcpu,--wrap=sched_getaffinity,--wrap=clock_gettime \
	-Wl,--wrap=mremap,--wrap=pthread_create,--wrap=nanosleep,--wrap=clock_nanosleep
tests_process_stand_in_LDADD = libmtpool.la

# The library's parts have hidden symbols, which only a static link reaches.
check_PROGRAMS += tests/parts/parts
tests_parts_parts_SOURCES = $(TEST_COMMON) tests/process/case.c tests/process/case.h \
	tests/parts/parts.h tests/parts/batches.c tests/parts/bits.c tests/parts/budget.c \
	tests/parts/runs.c tests/parts/samples.c tests/parts/spans.c
tests_parts_parts_LDFLAGS = $(AM_LDFLAGS) -static
tests_parts_parts_LDADD = libmtpool.la

# Programs that the suite watches from outside.
check_PROGRAMS += tests/subjects/subjects
tests_subjects_subjects_SOURCES = $(CASE_RUNNER) tests/subjects/misuse.c tests/subjects/subjects.c \
	tests/subjects/reports.c
tests_subjects_subjects_LDFLAGS = $(AM_LDFLAGS) -no-install
tests_subjects_subjects_LDADD = libmtpool.la

EXTRA_DIST += tests/process/run-cases

.PHONY: case-programs check-cases
case-programs: $(CASE_TARGETS)
check-cases: case-programs
	$(top_srcdir)/tests/process/run-cases $(CASE_TARGETS)

# `make fuzz` needs clang 22 and its libFuzzer. An input that fails is saved in the build directory.
FUZZ_SECONDS = 5
FUZZED_PARSER = $(srcdir)/lib/base/parse.c
FUZZED = $(srcdir)/tests/fuzz/settings.c $(srcdir)/lib/base/settings.c $(FUZZED_PARSER) \
	$(srcdir)/lib/base/message.c $(srcdir)/lib/base/os.c $(srcdir)/lib/base/sizes.c
EXTRA_DIST += tests/fuzz/settings.c tests/fuzz/settings.dict
CLEANFILES += fuzz-settings

.PHONY: fuzz
fuzz:
	clang-22 -std=gnu23 $(AM_CPPFLAGS) -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		$(FUZZED) -o fuzz-settings
	./fuzz-settings -dict=$(srcdir)/tests/fuzz/settings.dict -max_total_time=$(FUZZ_SECONDS) \
		-close_fd_mask=2 -verbosity=0 -print_funcs=0 -print_final_stats=1
