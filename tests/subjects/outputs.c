/* Branches on all that the library writes for it, which MemorySanitizer must know to be set. With
 * an argument, it also branches on a block that nobody has written. */
#include <mtpool.h>

#include <stdlib.h>

static void expect(bool condition)
{
    if (!condition)
        abort();
}

int main(int argc, char **)
{
    void *blocks[50];
    expect(mtpool_alloc_batch(24, 50, blocks) == 50);
    for (int i = 0; i < 50; i++)
        expect(blocks[i]);
    mtpool_free_batch(24, 50, blocks);

    for (size_t max = 0; max <= 100; max += 100) {
        mtpool_objpool *pool =
            mtpool_objpool_create(&(mtpool_objpool_config){.size = 24, .max = max});
        for (int i = 0; i < 50; i++)
            expect((blocks[i] = mtpool_objpool_alloc(pool)));
        for (int i = 0; i < 25; i++)
            mtpool_objpool_free(pool, blocks[i]);
        mtpool_objpool_destroy(pool);
    }

    char *text = mtpool_realloc(mtpool_strdup("text"), 300), *zeros = mtpool_calloc(1, 40);
    expect(text[3] == 't' && zeros[39] == 0);
    if (argc > 1)
        expect(((volatile char *)text)[200] != 1);
    mtpool_free(text);
    mtpool_free(zeros);

    mtpool_stats stats;
    mtpool_get_stats(&stats);
    expect(stats.live_bytes == 0 && stats.failures == 0);
    char report[100];
    mtpool_format_stats(report, sizeof report, MTPOOL_FORMAT_JSON);
    expect(report[0] == '{' && strlen(report) > 10);
    return 0;
}
