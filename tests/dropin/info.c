/* glibc's calls for statistics count the whole heap. */
#include "../process/work.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* A third each in small blocks, in buffers and in one huge block. */
#define HELD (120 * MIB)

static void *held[40 * MIB / KIB + 40 + 1];

static void hold()
{
    size_t count = 0;
    for (size_t i = 0; i < 40 * MIB / KIB; i++)
        held[count++] = malloc(KIB);
    for (size_t i = 0; i < 40; i++)
        held[count++] = malloc(MIB);
    held[count] = malloc(40 * MIB);
}

static void let_go()
{
    for (size_t i = 0; i < COUNT(held); i++)
        free(held[i]);
}

static bool is_about_what_is_held(size_t bytes)
{
    return bytes >= HELD && bytes <= HELD + HELD / 4;
}

/* Programs add hblkhd to either figure, since glibc counts mapped blocks apart. */
#define CHECK_COUNTS(call)                                                                         \
    do {                                                                                           \
        hold();                                                                                    \
        typeof(call()) info = call();                                                              \
        CHECK(is_about_what_is_held((size_t)info.uordblks + (size_t)info.hblkhd));                 \
        CHECK_LE((size_t)info.uordblks, (size_t)info.arena);                                       \
        let_go();                                                                                  \
        info = call();                                                                             \
        CHECK_LE((size_t)info.uordblks + (size_t)info.hblkhd, MIB);                                \
    } while (0)

CASE(info, mallinfo_counts_every_size)
{
    CHECK_COUNTS(mallinfo);
}

#if __GLIBC_PREREQ(2, 33)
CASE(info, mallinfo2_counts_every_size)
{
    CHECK_COUNTS(mallinfo2);
}
#endif

static char text[64 * KIB];

static void check_has_the_total(FILE *file)
{
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    bool found = false;
    for (char *at = text; (at = strpbrk(at, "0123456789"));)
        found |= is_about_what_is_held(strtoul(at, &at, 10));
    CHECK(found);
}

CASE(info, malloc_stats_prints_the_total)
{
    hold();
    FILE *file = tmpfile();
    int saved = dup(STDERR_FILENO);
    CHECK(file && dup2(fileno(file), STDERR_FILENO) >= 0);
    malloc_stats();
    dup2(saved, STDERR_FILENO);
    check_has_the_total(file);
}

CASE(info, malloc_info_writes_the_total_as_xml)
{
    hold();
    FILE *file = tmpfile();
    CHECK(file && malloc_info(1, file) != 0 && ftell(file) == 0);
    CHECK(malloc_info(0, file) == 0);
    check_has_the_total(file);
    CHECK(strstr(text, "<malloc version=") == text && strstr(text, "</malloc>"));
}

CASE(info, a_trim_leaves_a_pending_dlerror_alone)
{
    CHECK(!dlopen("/nonexistent.so", RTLD_NOW));
    malloc_trim(0);
    mallopt(M_ARENA_MAX, 2);
    CHECK(dlerror());
}

/* The system puts the next large mapping just below this one, and so off the bounds of a unit. */
static void misalign_next_mapping()
{
    free(malloc(1)); /* which maps the library's first records */
    char *spacer =
        mmap(nullptr, 256 * MIB + 4 * KIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(spacer != MAP_FAILED);
    munmap(spacer, -(uintptr_t)spacer % MIB + 20 * KIB);
}

static void make_a_reserve_of(size_t bytes)
{
    needs_true_memory_figures();
    skip_if(mtpool_get_option(MTPOOL_OPT_MAX_BYTES) != SIZE_MAX, "the reserve is malloc's");
    set_option(MTPOOL_OPT_BACKGROUND, 0);
    CHECK(mallopt(M_TRIM_THRESHOLD, -1) == 1 && mallopt(M_MMAP_MAX, 0) == 1);
    misalign_next_mapping();
    free(memset(malloc(bytes), 1, bytes));
}

static void use_the_reserve_of(size_t bytes)
{
    static void *blocks[5000];
    uint64_t seed = 1;
    size_t faults = page_faults(), used = 0, count = 0;
    for (; used < bytes / 3; count++) {
        size_t size = count % 500 == 0 ? 3 * MIB : 1 + random_below(&seed, 16 * KIB);
        fill(blocks[count] = malloc(size), size, count);
        used += size;
    }
    /* Only the library's own records are new. */
    CHECK_LE(page_faults() - faults, 100);
    check_heap();
    while (count-- > 0)
        free(blocks[count]);
    CHECK(is_zero(blocks[0] = calloc(1, bytes), bytes));
    free(blocks[0]);
    malloc_trim(0);
    CHECK_LE(stats_now().committed_bytes, MIB);
}

CASE(info, with_trimming_off_a_small_reserve_serves_every_size)
{
    make_a_reserve_of(30 * MIB);
    use_the_reserve_of(30 * MIB);
}

CASE(info, with_trimming_off_a_large_reserve_serves_every_size)
{
    make_a_reserve_of(150 * MIB);
    use_the_reserve_of(150 * MIB);
}

static void move_to_cpu(size_t place)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    skip_if(CPU_COUNT(&allowed) < 2, "there is one CPU");
    size_t cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || place-- > 0)
        cpu++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

static void make_it_on_one_cpu()
{
    move_to_cpu(0);
    make_a_reserve_of(150 * MIB);
}

static void use_it_on_another()
{
    move_to_cpu(1);
    use_the_reserve_of(150 * MIB);
}

CASE(info, with_trimming_off_a_reserve_serves_a_thread_on_another_cpu)
{
    crowd_park(1, make_it_on_one_cpu, nullptr);
    crowd_park(1, use_it_on_another, nullptr);
}
