/* A program written to the manual of version 0.2: every call, field and option that it added, held
 * to what it promised. It is frozen. If it fails, mend the library and leave this file alone. */
#include <mtpool.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(claim) ((claim) ? (void)0 : broken(__LINE__, #claim))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* False under a sanitizer, where every block comes from malloc. */
static bool is_pooled;

__attribute__((noreturn)) static void broken(int line, const char *claim)
{
    fprintf(stderr, "line %d: not so: %s\n", line, claim);
    _Exit(1);
}

static bool holds(const unsigned char *block, size_t size, unsigned char byte)
{
    return block && block[0] == byte && memcmp(block, block + 1, size - 1) == 0;
}

static mtpool_stats statistics(void)
{
    mtpool_stats stats;
    mtpool_get_stats(&stats);
    return stats;
}

static void set(mtpool_option option, size_t value)
{
    EXPECT(mtpool_set_option(option, value) == 0 && mtpool_get_option(option) == value);
}

static void settings_before_the_first_allocation(void)
{
    is_pooled = !mtpool_get_option(MTPOOL_OPT_FORCE_MALLOC);
    EXPECT(mtpool_get_option(MTPOOL_OPT_RETAIN) == SIZE_MAX);
    EXPECT(mtpool_get_option(MTPOOL_OPT_SYSCALLS) == 0);
    EXPECT(mtpool_get_option(MTPOOL_OPT_PROFILE) == 0);
    EXPECT(mtpool_get_option(MTPOOL_OPT_REPORT_SECONDS) == 0);
    set(MTPOOL_OPT_SYSCALLS, 1);
    set(MTPOOL_OPT_SYSCALLS, 0);
    set(MTPOOL_OPT_MAX_BYTES, MIB);
    set(MTPOOL_OPT_MAX_BYTES, SIZE_MAX);
}

static void settings(void)
{
    size_t week = (size_t)7 * 24 * 3600;
    EXPECT(mtpool_set_option(MTPOOL_OPT_SYSCALLS, 1) == EBUSY);
    EXPECT(mtpool_set_option(MTPOOL_OPT_PROFILE, 1024 * MIB + 1) == EINVAL);
    EXPECT(mtpool_set_option(MTPOOL_OPT_REPORT_SECONDS, week + 1) == EINVAL);
    set(MTPOOL_OPT_REPORT_SECONDS, week);
    set(MTPOOL_OPT_REPORT_SECONDS, 0);
    set(MTPOOL_OPT_BACKGROUND, 1);
    set(MTPOOL_OPT_BACKGROUND, 0);
    EXPECT(mtpool_set_batch(100 * KIB, 2) == 0 && mtpool_set_batch(100 * KIB, 0) == 0);
    EXPECT(mtpool_set_batch(MIB, 2) == EINVAL);
}

static void every_size(void)
{
    static const size_t sizes[] = {130, 5000, 256 * KIB, MIB, 33 * MIB, 40 * MIB, 2 * MIB, 130};
    unsigned char *block = mtpool_calloc(1, 130);
    EXPECT(!is_pooled || (mtpool_good_size(130) == 160 && mtpool_good_size(257) == 320));
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        block = mtpool_realloc(block, sizes[i]);
        EXPECT(holds(block, 130, 0) && (uintptr_t)block % 16 == 0);
        EXPECT(mtpool_owns(block) == is_pooled && mtpool_usable_size(block) >= sizes[i]);
        block[mtpool_usable_size(block) - 1] = 0;
    }
    mtpool_free_sized(block, 130);

    block = mtpool_alloc(MIB);
    uintptr_t address = (uintptr_t)block;
    block = mtpool_realloc(block, 600 * KIB);
    EXPECT(block && (!is_pooled || (uintptr_t)block == address));
    mtpool_free_sized(block, 600 * KIB);
}

static size_t retained_after_a_spike(void)
{
    void *blocks[48];
    EXPECT(mtpool_alloc_batch(MIB, 48, blocks) == 48);
    mtpool_free_batch(MIB, 48, blocks);
    mtpool_thread_flush();
    mtpool_stats stats = statistics();
    EXPECT(stats.retained_bytes <= stats.committed_bytes);
    return stats.retained_bytes;
}

static void free_pages(void)
{
    char report[4096];
    EXPECT(retained_after_a_spike() <= 32 * MIB);
    set(MTPOOL_OPT_RETAIN, 0);
    EXPECT(retained_after_a_spike() == 0);
    set(MTPOOL_OPT_RETAIN, 256 * MIB);
    EXPECT(retained_after_a_spike() >= 48 * MIB || !is_pooled);
    mtpool_trim();
    EXPECT(statistics().retained_bytes == 0);
    set(MTPOOL_OPT_RETAIN, SIZE_MAX);

    mtpool_format_stats(report, sizeof report, MTPOOL_FORMAT_JSON);
    EXPECT(strstr(report, "\"retained_bytes\""));
}

static void compacting(void)
{
    enum { SIZE = 64, BLOCKS = 64000, KEPT_ONE_IN = 16 };
    static void *blocks[BLOCKS];
    EXPECT(mtpool_alloc_batch(SIZE, BLOCKS, blocks) == BLOCKS);
    for (size_t i = 0; i < BLOCKS; i++) {
        memset(blocks[i], (int)(i % 251), SIZE);
        if (i % KEPT_ONE_IN != 0)
            mtpool_free(blocks[i]);
    }
    mtpool_trim();
    size_t before = statistics().committed_bytes;
    for (size_t i = 0; i < BLOCKS; i += KEPT_ONE_IN) {
        size_t usable = mtpool_usable_size(blocks[i]);
        blocks[i] = mtpool_compact(blocks[i]);
        EXPECT(holds(blocks[i], SIZE, (unsigned char)(i % 251)));
        EXPECT(mtpool_usable_size(blocks[i]) == usable);
    }
    mtpool_trim();
    EXPECT(statistics().committed_bytes < before || !is_pooled);
    for (size_t i = 0; i < BLOCKS; i += KEPT_ONE_IN)
        mtpool_free_sized(blocks[i], SIZE);

    void *large = mtpool_alloc(MIB);
    EXPECT(large && mtpool_compact(large) == large && !mtpool_compact(NULL));
    mtpool_free(large);
}

static bool profile_has_samples(void)
{
    char line[256];
    FILE *file = tmpfile();
    EXPECT(file && mtpool_write_profile(fileno(file)) == 0);
    EXPECT(fseek(file, 0, SEEK_SET) == 0 && fgets(line, sizeof line, file) && fclose(file) == 0);
    EXPECT(strncmp(line, "heap profile:", 13) == 0);
    return strtoul(line + 13, NULL, 10) > 0;
}

static void the_heap_profile(void)
{
    EXPECT(!profile_has_samples());
    set(MTPOOL_OPT_PROFILE, 1024);
    void *block = mtpool_alloc(100 * KIB);
    EXPECT(block && profile_has_samples() && mtpool_compact(block) == block);
    mtpool_free(block);
    EXPECT(!profile_has_samples());
    set(MTPOOL_OPT_PROFILE, 0);

    errno = 0;
    EXPECT(mtpool_write_profile(-1) == EBADF && errno == 0);
}

int main(void)
{
    settings_before_the_first_allocation();
    every_size();
    settings();
    free_pages();
    compacting();
    the_heap_profile();
    EXPECT(statistics().live_bytes == 0);
    return 0;
}
