/* The drop-in among other libraries. This program has no C++ runtime of its own. */
#include "../process/work.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define FIND(pointer, handle, name)                                                                \
    ((pointer) = __extension__(typeof(pointer)) dlsym(handle, name), CHECK(pointer))

void free_sized(void *block, size_t size);

/* ---- Start-up ---- */

static void *early_small, *early_large;

/* Only for its own case: in the others, the first level is to start unused. */
static void allocate_early(int argc, char **argv)
{
    if (argc < 2 || !strstr(argv[1], "before_any_constructor"))
        return;
    early_small = malloc(8);
    early_large = calloc(1, MIB);
}

/* Runs before the constructor of any library, the C library's too. */
__attribute__((section(".preinit_array"),
               used)) static void (*const early)(int, char **) = allocate_early;

CASE(start, malloc_works_before_any_constructor)
{
    CHECK(mtpool_owns(early_small) && is_zero(early_large, MIB));
    free(early_small);
    free(early_large);
}

CASE(start, the_first_level_leaves_dlerror_alone)
{
    CHECK(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
    free(malloc(MIB));
    const char *message = dlerror();
    CHECK(message && strstr(message, "no_such_symbol"));
}

/* ---- The malloc below ---- */

/* The suite names another allocator in BELOW when it preloads one. */
static void *allocate_below(size_t size)
{
    const char *name = getenv("BELOW");
    void *library = dlopen(name ? name : "libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    void *(*allocate)(size_t);
    CHECK(library);
    FIND(allocate, library, "malloc");
    void *block = allocate(size);
    CHECK(block && !mtpool_owns(block));
    fill(block, size, size);
    return block;
}

CASE(below, its_blocks_go_back_to_it)
{
    for (size_t size = 8; size < MIB; size += size / 2) {
        free(allocate_below(size));
        free_sized(allocate_below(size), size);
        void *next = malloc(size);
        CHECK(size > 128 || mtpool_owns(next));
        free(next);

        void *block = allocate_below(size);
        CHECK_LE(size, malloc_usable_size(block));
        block = realloc(block, 2 * size);
        CHECK(holds(block, size, size));
        free(block);
    }
}

CASE(below, its_blocks_do_not_upset_the_limit)
{
    CHECK(mtpool_set_option(MTPOOL_OPT_LIMIT, 64 * MIB) == 0);
    for (int i = 0; i < 20; i++)
        free(allocate_below(4 * MIB));
    CHECK_LE(stats_now().live_bytes, 64 * MIB);
    void *block = malloc(MIB);
    CHECK(block);
    free(block);
}

/* The survivors keep glibc from shrinking its heap by itself. */
CASE(trim, reaches_both_levels)
{
    skip_if(getenv("BELOW"), "malloc_trim is glibc's");
    static void *blocks[512];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = malloc(64 * KIB);
    malloc_trim(0);
    for (size_t i = 0; i < COUNT(blocks); i += 2)
        free(blocks[i]);
    CHECK(malloc_trim(0) == 1);

    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = calloc(1, 128);
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(blocks[i]);
    CHECK(stats_now().cached_bytes > 0);
    malloc_trim(0);
    CHECK_EQ(stats_now().cached_bytes, 0);
}

static atomic_int trimmers_ready;

static void trim_together(size_t)
{
    for (trimmers_ready++; trimmers_ready < 2;)
        sched_yield();
    malloc_trim(0);
}

static void race_to_trim()
{
    on_threads(2, trim_together);
}

/* glibc sets its heap up at the first call, and expects only one thread then. */
CASE(trim, may_be_the_first_call_of_two_threads_at_once)
{
    for (int i = 0; i < 500; i++)
        in_child(race_to_trim);
}

/* ---- A C++ runtime that comes late, and for one plugin only ---- */

CASE(plugin, has_new_handler_and_bad_alloc)
{
    skip_if(getenv("BELOW"), "the allocator below may bring a C++ runtime");
    CHECK(!dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD));
    void *plugin = dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);
    int (*run_cases)(int, char **);
    CHECK(plugin);
    FIND(run_cases, plugin, "main");
    CHECK(run_cases(0, nullptr) == 0);
}

static int grow_the_heap(struct dl_phdr_info *, size_t, void *)
{
    CHECK(chain_new(32 * MIB, 128));
    return 1;
}

CASE(loading, no_thread_starts_under_the_loaders_lock)
{
    crowd_park(1, let_others_run, nullptr);
    dl_iterate_phdr(grow_the_heap, nullptr);
    CHECK_EQ(number_in_file("/proc/self/status", "Threads:"), 2);
    CHECK(chain_new(4 * MIB, 128));
    CHECK_EQ(number_in_file("/proc/self/status", "Threads:"), 3);
}

static struct link *strays;

static void free_the_strays()
{
    chain_free(strays);
}

CASE(loading, no_thread_starts_from_the_loader)
{
    strays = chain_new(MIB, 128);
    CHECK(chain_new(32 * MIB, 128));
    crowd_park(1, free_the_strays, nullptr);
    CHECK(dlopen("libresolv.so.2", RTLD_NOW));
    CHECK_EQ(number_in_file("/proc/self/status", "Threads:"), 2);
}

CASE(loading, nor_if_the_loader_is_run_as_the_program)
{
    Dl_info loader;
    char program[PATH_MAX];
    CHECK(dladdr((void *)getauxval(AT_BASE), &loader) && realpath("/proc/self/exe", program));
    CHECK(execl(loader.dli_fname, loader.dli_fname, program,
                "loading/no_thread_starts_from_the_loader", (char *)nullptr) == 0);
}
