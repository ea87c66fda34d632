/* A program written to the manual of version 0.1: every call, macro, field and option, held to what
 * that manual promised. It is frozen. If it fails, mend the library and leave this file alone. */
#include <mtpool.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(claim) ((claim) ? (void)0 : broken(__LINE__, #claim))
#define FAILS(call, error) (errno = 0, EXPECT(!(call) && errno == (error)))

static volatile size_t too_much = SIZE_MAX;

__attribute__((noreturn)) static void broken(int line, const char *claim)
{
    fprintf(stderr, "line %d: not so: %s\n", line, claim);
    _Exit(1);
}

static bool aligned(const void *block, size_t alignment)
{
    volatile uintptr_t address = (uintptr_t)block;
    return block && address % alignment == 0;
}

static mtpool_stats statistics(void)
{
    mtpool_stats stats;
    mtpool_get_stats(&stats);
    return stats;
}

static void version(void)
{
    char text[64];
    snprintf(text, sizeof text, "%d.%d.%d", MTPOOL_VERSION_MAJOR, MTPOOL_VERSION_MINOR,
             MTPOOL_VERSION_PATCH);
    EXPECT(strcmp(text, MTPOOL_VERSION) == 0);
}

static void settings_before_the_first_allocation(void)
{
    EXPECT(mtpool_get_option(MTPOOL_OPT_MAX_BYTES) == 128);
    EXPECT(mtpool_set_option(MTPOOL_OPT_MAX_BYTES, 127) == EINVAL);
    EXPECT(mtpool_set_option(MTPOOL_OPT_MAX_BYTES, 8192) == 0);
    EXPECT(mtpool_set_option(MTPOOL_OPT_MAX_BYTES, 128) == 0);
    EXPECT(mtpool_set_option(MTPOOL_OPT_SHARDS, 257) == EINVAL);
    EXPECT(mtpool_set_option(MTPOOL_OPT_SHARDS, 2) == 0);
    EXPECT(mtpool_set_option(MTPOOL_OPT_FORCE_MALLOC, 0) == 0);
    EXPECT(mtpool_set_option(MTPOOL_OPT_DEBUG, 0) == 0);
}

static void set_and_restore(mtpool_option option, size_t value)
{
    size_t old = mtpool_get_option(option);
    EXPECT(mtpool_set_option(option, value) == 0 && mtpool_get_option(option) == value);
    EXPECT(mtpool_set_option(option, old) == 0);
}

static void settings(void)
{
    EXPECT(mtpool_set_option(MTPOOL_OPT_MAX_BYTES, 256) == EBUSY);
    EXPECT(mtpool_set_option(MTPOOL_OPT_SHARDS, 3) == EBUSY);
    EXPECT(mtpool_set_option(MTPOOL_OPT_FORCE_MALLOC, 1) == EBUSY);
    EXPECT(mtpool_set_option(MTPOOL_OPT_DEBUG, 1) == EBUSY);
    EXPECT(mtpool_get_option(MTPOOL_OPT_SHARDS) == 2);

    set_and_restore(MTPOOL_OPT_BATCH, 4096);
    set_and_restore(MTPOOL_OPT_CACHE_BYTES, 1 << 20);
    set_and_restore(MTPOOL_OPT_LIMIT, 1 << 30);
    set_and_restore(MTPOOL_OPT_HUGEPAGES, 0);
    set_and_restore(MTPOOL_OPT_TRACE, 1);
    set_and_restore(MTPOOL_OPT_STATS, MTPOOL_FORMAT_JSON);

    EXPECT(mtpool_set_option(MTPOOL_OPT_BATCH, 4097) == EINVAL);
    EXPECT(mtpool_set_option((mtpool_option)1000, 1) == EINVAL);
    EXPECT(mtpool_get_option((mtpool_option)1000) == 0);
    EXPECT(mtpool_set_batch(64, 200) == 0 && mtpool_set_batch(64, 0) == 0);
    EXPECT(mtpool_set_batch(64, 4097) == EINVAL && mtpool_set_batch(129, 8) == EINVAL);
}

static void sizes(void)
{
    for (size_t size = 1; size <= 300; size++) {
        size_t rounded = (size + 7) / 8 * 8;
        void *block = mtpool_alloc(size);
        EXPECT(aligned(block, size > 128 || rounded % 16 == 0 ? 16 : 8));
        EXPECT(mtpool_owns(block) == (size <= 128));
        EXPECT(mtpool_good_size(size) == (size <= 128 ? rounded : size));
        EXPECT(mtpool_usable_size(block) >= mtpool_good_size(size));
        memset(block, 1, mtpool_usable_size(block));
        mtpool_free_sized(block, size % 2 ? size : mtpool_usable_size(block));
    }
    void *empty = mtpool_alloc(0), *other = mtpool_try_alloc(0);
    EXPECT(empty && other && empty != other);
    mtpool_free(empty);
    mtpool_free(other);
    EXPECT(mtpool_usable_size(NULL) == 0 && !mtpool_owns(&empty));
}

static void allocating(void)
{
    char *text = mtpool_calloc(3, 10);
    EXPECT(text && text[0] == 0 && memcmp(text, text + 1, 29) == 0);
    mtpool_free(text);

    text = mtpool_realloc(mtpool_strdup("words"), 1000);
    EXPECT(text && strcmp(text, "words") == 0);
    FAILS(mtpool_realloc(text, too_much), ENOMEM);
    text = mtpool_realloc(text, 6);
    EXPECT(text && strcmp(text, "words") == 0);
    mtpool_free_sized(text, 6);
    text = mtpool_realloc(mtpool_realloc(NULL, 20), 0);
    EXPECT(text);
    mtpool_free(text);

    for (size_t alignment = 1; alignment <= 8192; alignment *= 2) {
        void *block = mtpool_aligned_alloc(alignment, 20);
        EXPECT(aligned(block, alignment));
        mtpool_free_aligned_sized(block, alignment, 20);
    }

    void *blocks[100];
    EXPECT(mtpool_alloc_batch(40, 100, blocks) == 100);
    mtpool_free(blocks[99]);
    mtpool_free_batch(40, 99, blocks);

    FAILS(mtpool_alloc(too_much), ENOMEM);
    FAILS(mtpool_calloc(too_much, 2), ENOMEM);
    FAILS(mtpool_aligned_alloc(24, 8), EINVAL);
    mtpool_free(NULL);
    mtpool_free_sized(NULL, 8);
    EXPECT(errno == EINVAL);
}

static void *free_there(void *block)
{
    void (*as_a_function)(void *) = mtpool_free;
    as_a_function(block);
    return NULL;
}

static void threads(void)
{
    void *(*as_a_function)(size_t) = mtpool_alloc;
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, free_there, as_a_function(24)) == 0);
    EXPECT(pthread_join(thread, NULL) == 0);
}

static void typed_blocks(void)
{
    struct __attribute__((aligned(64))) wide {
        int value;
    };
    struct list {
        size_t length;
        int items[];
    };
    struct wide *one = MTPOOL_NEW(struct wide), *many = MTPOOL_NEW_ARRAY(struct wide, 5);
    struct list *list = MTPOOL_NEW_FLEX(struct list, items, 9);
    EXPECT(aligned(one, 64) && aligned(many, 64) && list);
    one->value = many[4].value = list->items[8] = 1;
    MTPOOL_DELETE(one);
    MTPOOL_DELETE_ARRAY(many, 5);
    mtpool_free(list);
    mtpool_free(MTPOOL_NEW(struct wide));
    FAILS(MTPOOL_NEW_ARRAY(struct wide, too_much), ENOMEM);
    FAILS(MTPOOL_NEW_FLEX(struct list, items, too_much), ENOMEM);
}

static void hooks(void)
{
    char *blocks[] = {mtpool_hook_malloc(8), mtpool_hook_malloc(8), mtpool_hook_calloc(3, 8),
                      mtpool_hook_realloc(mtpool_hook_calloc(1, 8), 40)};
    for (size_t i = 0; i < 4; i++) {
        EXPECT(aligned(blocks[i], 16) && (i < 2 || blocks[i][7] == 0));
        mtpool_free(blocks[i]);
    }
}

static void *spare;

static bool give_up_the_spare(size_t size)
{
    bool had_one = spare != NULL;
    EXPECT(size == 600000);
    mtpool_free(spare);
    spare = NULL;
    return had_one;
}

static void running_out(void)
{
    mtpool_oom_handler handler = give_up_the_spare;
    mtpool_stats before = statistics();
    spare = mtpool_alloc(600000);
    EXPECT(mtpool_set_oom_handler(handler) == NULL);
    EXPECT(mtpool_set_option(MTPOOL_OPT_LIMIT, 1000000) == 0);

    FAILS(mtpool_try_alloc(600000), ENOMEM);
    FAILS(mtpool_alloc(2000000), ENOMEM);
    void *block = mtpool_alloc(600000);
    EXPECT(block && !spare);
    FAILS(mtpool_alloc(600000), ENOMEM);
    mtpool_free(block);

    EXPECT(statistics().oom_calls == before.oom_calls + 2);
    EXPECT(statistics().failures == before.failures + 3);
    EXPECT(mtpool_set_option(MTPOOL_OPT_LIMIT, 0) == 0);
    EXPECT(mtpool_set_oom_handler(NULL) == handler);
}

static void expect_in_report(mtpool_format format, const char *part)
{
    static char report[1 << 17];
    char start[8];
    size_t length = mtpool_format_stats(report, sizeof report, format);
    EXPECT(length == strlen(report) && strstr(report, part));
    EXPECT(mtpool_format_stats(start, sizeof start, format) == length && strlen(start) == 7);
}

static void statistics_and_giving_back(void)
{
    void *small = mtpool_alloc(64), *large = mtpool_alloc(5000);
    mtpool_stats stats;
    mtpool_get_stats_sized(&stats, sizeof stats);
    EXPECT(stats.first_level_bytes == mtpool_usable_size(large));
    EXPECT(stats.live_bytes == stats.first_level_bytes + 64 && stats.cached_bytes > 0);
    EXPECT(stats.committed_bytes > 0 && stats.peak_committed_bytes >= stats.committed_bytes);
    EXPECT(stats.threads >= 1 && stats.refills > 0 && stats.lock_waits < 1000);

    expect_in_report(MTPOOL_FORMAT_TEXT, "live_bytes");
    expect_in_report(MTPOOL_FORMAT_JSON, "\"buckets\"");
    expect_in_report(MTPOOL_FORMAT_PROMETHEUS, "\nmtpool_live_bytes ");
    expect_in_report(MTPOOL_FORMAT_PROMETHEUS, "\nmtpool_refills_total ");
    expect_in_report(MTPOOL_FORMAT_PROMETHEUS, "\nmtpool_bucket_batch{size=\"64\"} ");

    mtpool_free(small);
    mtpool_free(large);
    mtpool_thread_flush();
    EXPECT(statistics().flushes > stats.flushes);
    EXPECT(mtpool_trim() > 0 && statistics().cached_bytes == 0);
}

static bool construct(void *object, void *context)
{
    *(int *)object = ++*(int *)context;
    return true;
}

static void destruct(void *object, void *context)
{
    EXPECT(*(int *)object > 0);
    --*(int *)context;
}

static void object_pools(void)
{
    int constructed = 0;
    mtpool_objpool_config config = {.size = 40,
                                    .alignment = 64,
                                    .initial = 2,
                                    .max = 3,
                                    .construct = construct,
                                    .destruct = destruct,
                                    .context = &constructed};
    mtpool_objpool *pool = mtpool_objpool_create(&config);
    EXPECT(pool);
    void *first = mtpool_objpool_alloc(pool), *second = mtpool_objpool_alloc(pool);
    EXPECT(aligned(first, 64) && aligned(second, 64) && mtpool_objpool_alloc(pool));
    FAILS(mtpool_objpool_alloc(pool), EAGAIN);
    EXPECT(constructed == 3 && mtpool_objpool_count(pool) == 3);

    mtpool_objpool_free(pool, first);
    mtpool_objpool_free(pool, NULL);
    mtpool_objpool_discard(pool, second);
    EXPECT(constructed == 2 && mtpool_objpool_count(pool) == 1);
    mtpool_objpool_reset(pool);
    EXPECT(constructed == 1 && mtpool_objpool_count(pool) == 0 && mtpool_objpool_alloc(pool));
    mtpool_objpool_destroy(pool);
    mtpool_objpool_destroy(NULL);
    EXPECT(constructed == 1);

    config.initial = 4;
    FAILS(mtpool_objpool_create(&config), EINVAL);
    pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 20000});
    EXPECT(pool && mtpool_objpool_alloc(pool));
    mtpool_objpool_destroy(pool);
}

int main(void)
{
    version();
    settings_before_the_first_allocation();
    sizes();
    settings();
    allocating();
    threads();
    typed_blocks();
    hooks();
    running_out();
    statistics_and_giving_back();
    object_pools();
    EXPECT(statistics().live_bytes == 0);
    return 0;
}
