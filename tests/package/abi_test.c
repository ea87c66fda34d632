/* What compiled programs depend on. A failure here means that old programs would break: the change
 * needs a new node in lib/mtpool.map, a new number in mtpool_front_v2, or a new ABI_VERSION. */
#include "support/run.h"

#include <mtpool.h>
#include <stdio.h>

#define assert_word(type, field, index)                                                            \
    cr_assert_eq(offsetof(type, field), (index) * sizeof(void *), #field " has moved")

Test(abi, inline_layout_is_that_of_version_2)
{
    assert_word(struct mtpool_list, top, 0);
    assert_word(struct mtpool_list, next, 1);
    assert_word(struct mtpool_list, bottom, 2);
    assert_word(struct mtpool_list, limit, 3);
    assert_word(struct mtpool_arena_front, next, 0);
    assert_word(struct mtpool_arena_front, end, 1);

    const size_t key = sizeof(uint64_t) / sizeof(void *);
    assert_word(struct mtpool_front, key, 0);
    assert_word(struct mtpool_front, window_start, key);
    assert_word(struct mtpool_front, window, key + 1);
    assert_word(struct mtpool_front, ahead, key + 2);
    assert_word(struct mtpool_front, small_below, key + 3);
    assert_word(struct mtpool_front, by_size, key + 4);
    assert_word(struct mtpool_front, alloc_below, key + 5);
    assert_word(struct mtpool_front, free_below, key + 6);
    assert_word(struct mtpool_front, lease_count, key + 7);
    assert_word(struct mtpool_front, leases, key + 8);
    cr_assert_eq(offsetof(struct mtpool_front, lists), sizeof(void *) == 8 ? 96 : 64);
    cr_assert_eq(MTPOOL_LISTS, 86);
    cr_assert_eq(MTPOOL_LIST_ALIGNMENT, 64);
    cr_assert_eq(sizeof(struct mtpool_objpool_front), sizeof(void *));

    cr_assert_eq(MTPOOL_SMALL_BYTES, 128);
    cr_assert_eq(MTPOOL_UNIT_SHIFT, 16);
    cr_assert_eq(MTPOOL_WINDOW_UNITS, sizeof(void *) == 8 ? 1048576 : 65536);
}

Test(abi, version_macros_agree_with_the_package)
{
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", MTPOOL_VERSION_MAJOR, MTPOOL_VERSION_MINOR,
             MTPOOL_VERSION_PATCH);
    cr_assert_str_eq(version, PACKAGE_VERSION);
    cr_assert_str_eq(MTPOOL_VERSION, PACKAGE_VERSION);
}

static struct run inspect(const char *const *argv, const char *library)
{
    struct run run = RUN(.argv = LIST(argv[0], argv[1], argv[2], library), .env = LIST("LC_ALL=C"));
    assert_exit(&run, 0);
    return run;
}

Test(abi, exports_are_the_listed_ones)
{
    struct run symbols = inspect(LIST("nm", "-Dj", "--defined-only"), BUILT(".libs/libmtpool.so"));
    /* Some builds have no inline calls, and some can check the heap. */
    struct run diff = RUN(.argv = LIST("diff", "-u", "-I", "mtpool_check_heap", "-I",
                                       MTPOOL_HAS_INLINE ? "^$" : "mtpool_inline_",
                                       SOURCE("tests/package/exports.txt"), "-"),
                          .input = symbols.out);
    assert_exit(&diff, 0);
    run_free(&diff);
    run_free(&symbols);
}

Test(abi, shared_library_needs_only_libc_and_is_never_unloaded)
{
    struct run run = inspect(LIST("readelf", "--dynamic", "--wide"), BUILT(".libs/libmtpool.so"));
    assert_contains(run.out, "soname: [libmtpool.so.1]");
    assert_contains(run.out, "NODELETE");
    cr_assert_eq(count_occurrences(run.out, "(NEEDED)"),
                 count_occurrences(run.out, "library: [libc.so") +
                     count_occurrences(run.out, "library: [ld-"),
                 "%s", run.out);
    run_free(&run);
}

Test(abi, static_library_keeps_to_its_own_names)
{
    struct run run = inspect(LIST("nm", "-gj", "--defined-only"), BUILT(".libs/libmtpool.a"));
    assert_contains(run.out, "mtpool_alloc\n");
    for (char *rest = run.out, *name; (name = strtok_r(rest, "\n", &rest));)
        cr_expect(strncmp(name, "mtp", 3) == 0 || strchr(name, '.'), "stray symbol %s", name);
    run_free(&run);
}
