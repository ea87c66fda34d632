/* A folder of a test's own, and programs that are built in it. */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#define SCRATCH_SUITE(name)                                                                        \
    TestSuite(name, .init = enter_scratch_folder, .fini = remove_scratch_folder)

#define LINK_SHARED "-L.libs -lmtpool -Wl,-rpath,\"$PWD/.libs\""
#define DROP_IN TOP_BUILDDIR "/.libs/libmtpool-malloc.so"
#define PRELOAD "LD_PRELOAD=" DROP_IN

void enter_scratch_folder();
void remove_scratch_folder();

/* Builds subjects/NAME.c into ./NAME, with the build's compiler and flags. `flags` is read by a
 * shell in the build directory, to which the scratch folder is $SCRATCH. */
void build(const char *name, const char *flags);
void build_with(const char *compiler, const char *name, const char *flags);

/* These skip the test. */
void needs_a_plain(const char *library);
void needs_program(const char *name);

#endif
