/* A user's program with the bug that its argument names, or with none. */
#include <mtpool.h>

static bool is(const char *wanted, const char *name)
{
    return strcmp(wanted, name) == 0;
}

static void use_an_arena(const char *bug)
{
    mtpool_arena *arena = mtpool_arena_create(0);
    volatile char *volatile first = mtpool_arena_alloc(arena, 20);
    mtpool_arena_mark mark = mtpool_arena_save(arena);
    volatile char *volatile second = mtpool_arena_printf(arena, "%d", 12345);
    first[is(bug, "arena-overflow") ? 20 : 19] = second[0];
    mtpool_arena_rewind(arena, mark);
    if (is(bug, "arena-rewind"))
        first[0] = second[0];
    mtpool_arena_reset(arena);
    if (is(bug, "arena-reset"))
        first[0] = 1;
    first = mtpool_arena_alloc(arena, 20);
    mtpool_arena_destroy(arena);
    if (is(bug, "arena-destroy"))
        first[0] = 1;
}

int main(int argc, char **argv)
{
    const char *bug = argc > 1 ? argv[1] : "";
    mtpool_objpool *pool = mtpool_objpool_create(&(mtpool_objpool_config){.size = 24});
    for (int i = 0; i < 100; i++) {
        char *block = mtpool_alloc(20), *object = mtpool_objpool_alloc(pool);
        volatile char *volatile in_block = block, *volatile in_object = object;
        in_block[is(bug, "overflow") ? 20 : 19] = 1;
        in_object[is(bug, "object-overflow") ? 24 : 23] = 1;
        if (!is(bug, "leak"))
            mtpool_free_sized(block, 20);
        if (i % 2)
            mtpool_objpool_free(pool, object);
        if (is(bug, "use-after-free"))
            in_block[0] = 1;
        if (is(bug, "object-use-after-free"))
            in_object[0] = 1;
    }
    mtpool_objpool_destroy(pool);
    use_an_arena(bug);
    return 0;
}
