/* An arena for each request: nothing in `serve` is freed by hand. */
#include <mtpool.h>
#include <stdio.h>

static void close_file(void *file)
{
    (void)fclose(file);
}

static bool serve(mtpool_arena *arena, const char *name)
{
    const char *path = mtpool_arena_printf(arena, "/dev/%s", name);
    FILE *file = path ? fopen(path, "r") : nullptr;
    if (!file)
        return false;
    if (mtpool_arena_defer(arena, close_file, file) != 0) {
        close_file(file);
        return false;
    }
    size_t size = 0;
    for (char *part; (part = mtpool_arena_alloc(arena, 4096));) {
        size_t got = fread(part, 1, 4096, file);
        if (got == 0)
            return printf("%s has %zu bytes\n", path, size) > 0;
        size += got;
    }
    return false;
}

int main()
{
    const char *const names[] = {"null", "zero"};
    for (int i = 0; i < 2; i++) {
        mtpool_arena *arena = mtpool_arena_create(1 << 20); /* /dev/zero has no end */
        if (!arena || !serve(arena, names[i]))
            printf("%s is refused\n", names[i]);
        mtpool_arena_destroy(arena);
    }
    return 0;
}
