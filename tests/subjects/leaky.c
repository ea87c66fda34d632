/* Leaks 8 MiB in `leak`, among twenty times as many short-lived blocks of the same size.
 *
 *     leaky HOW SIZE
 *
 * HOW is blocks, objects, bounded, resized, late, forked, handler, arena or malloc. All but the
 * last write their profile to ./profile. */
#include <mtpool.h>

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Keeps a function in the stack under its own name. */
#define NAMED __attribute__((noinline))

enum { LEAKED_BYTES = 8 << 20, MEAN_BYTES = 8 << 10 };

static const char *how;
static size_t size;
static mtpool_objpool *pool;
static mtpool_arena *arena;
static bool on_malloc, by_realloc;
static void *volatile leaked, *volatile passing;

static bool is(const char *name)
{
    return strcmp(how, name) == 0;
}

static inline __attribute__((always_inline)) void *allocate()
{
    if (pool)
        return mtpool_objpool_alloc(pool);
    if (by_realloc)
        return mtpool_realloc(mtpool_alloc(8), size);
    return on_malloc ? malloc(size) : mtpool_alloc(size);
}

void leak(), pass_through(), serve();

NAMED void leak()
{
    leaked = arena ? mtpool_arena_alloc(arena, size) : allocate();
}

NAMED void pass_through()
{
    passing = allocate();
    if (pool)
        mtpool_objpool_free(pool, passing);
    else if (on_malloc)
        free(passing);
    else
        mtpool_free_sized(passing, size);
}

NAMED void serve()
{
    for (size_t i = 0; i < LEAKED_BYTES / size; i++) {
        for (int j = 0; j < 20; j++)
            pass_through();
        leak();
    }
    passing = nullptr;
}

static int write_profile()
{
    int file = open("profile", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return file < 0 || mtpool_write_profile(file) != 0;
}

static bool serve_in_handler(size_t)
{
    mtpool_set_option(MTPOOL_OPT_LIMIT, 0);
    serve();
    _exit(write_profile());
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    how = argv[1];
    size = strtoul(argv[2], nullptr, 10);
    on_malloc = is("malloc");
    by_realloc = is("resized");
    if (is("objects") || is("bounded"))
        pool = mtpool_objpool_create(
            &(mtpool_objpool_config){.size = size, .max = is("bounded") ? LEAKED_BYTES : 0});
    if (is("arena"))
        arena = mtpool_arena_create(0);
    if (is("late")) {
        serve();
        mtpool_set_option(MTPOOL_OPT_PROFILE, MEAN_BYTES);
    }
    if (is("handler")) {
        mtpool_set_option(MTPOOL_OPT_LIMIT, 4096);
        mtpool_set_oom_handler(serve_in_handler);
        while ((passing = mtpool_alloc(64)))
            continue;
        return 1;
    }
    serve();
    if (is("forked") && fork() != 0) {
        int status = -1;
        wait(&status);
        return status != 0;
    }
    return on_malloc ? 0 : write_profile();
}
