/* SQLite with its memory from mtpool.  cc sqlite_hook.c -lsqlite3 -lmtpool */
#include <mtpool.h>
#include <sqlite3.h>
#include <stdio.h>

static void *allocate(int size)
{
    return mtpool_alloc((size_t)size);
}

static void *reallocate(void *block, int size)
{
    return mtpool_realloc(block, (size_t)size);
}

static int size_of(void *block)
{
    return (int)mtpool_usable_size(block);
}

static int round_up(int size)
{
    return (int)mtpool_good_size((size_t)size);
}

static int start(void *)
{
    return SQLITE_OK;
}

static int use_mtpool()
{
    sqlite3_mem_methods methods = {.xMalloc = allocate,
                                   .xFree = mtpool_free,
                                   .xRealloc = reallocate,
                                   .xSize = size_of,
                                   .xRoundup = round_up,
                                   .xInit = start};
    return sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}

int main()
{
    const char *sql = "CREATE TABLE rows AS WITH RECURSIVE n(i) AS"
                      " (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
                      " SELECT i, 'row ' || i FROM n";
    sqlite3 *db = nullptr;
    if (use_mtpool() != SQLITE_OK || sqlite3_open(":memory:", &db) != SQLITE_OK ||
        sqlite3_exec(db, sql, nullptr, nullptr, nullptr) != SQLITE_OK) {
        fprintf(stderr, "%s\n", sqlite3_errmsg(db));
        return 1;
    }

    mtpool_stats before, after;
    mtpool_get_stats(&before);
    sqlite3_close(db);
    sqlite3_shutdown();
    mtpool_get_stats(&after);
    printf("%zu bytes live, then %zu\n", before.live_bytes, after.live_bytes);
    return 0;
}
