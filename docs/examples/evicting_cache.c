/* A least-recently-used table, shared by threads, that takes whatever MTPOOL_LIMIT allows.
 * It keeps no count of bytes: the allocator says when to evict. */
#include <mtpool.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { THREADS = 4, LOOKUPS = 50000, KEYS = 50000 };

struct entry {
    TAILQ_ENTRY(entry) by_age;
    unsigned key;
    char value[];
};

/* The mutex guards all that follows it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, entry) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static struct entry *by_key[KEYS];
static size_t evictions;

static bool evict_oldest(size_t)
{
    pthread_mutex_lock(&mutex);
    struct entry *oldest = TAILQ_FIRST(&by_age);
    bool found = oldest != nullptr;
    if (found) {
        TAILQ_REMOVE(&by_age, oldest, by_age);
        by_key[oldest->key] = nullptr;
        mtpool_free(oldest);
        evictions++;
    }
    pthread_mutex_unlock(&mutex);
    return found;
}

static bool insert(unsigned key, const char *value, size_t size)
{
    /* Before the mutex is taken, since this may call evict_oldest. */
    struct entry *entry = MTPOOL_NEW_FLEX(struct entry, value, size);
    if (!entry)
        return false;
    entry->key = key;
    memcpy(entry->value, value, size);

    pthread_mutex_lock(&mutex);
    struct entry *replaced = by_key[key];
    if (replaced)
        TAILQ_REMOVE(&by_age, replaced, by_age);
    TAILQ_INSERT_TAIL(&by_age, entry, by_age);
    by_key[key] = entry;
    pthread_mutex_unlock(&mutex);
    mtpool_free(replaced);
    return true;
}

static bool touch(unsigned key)
{
    pthread_mutex_lock(&mutex);
    struct entry *entry = by_key[key];
    if (entry) {
        TAILQ_REMOVE(&by_age, entry, by_age);
        TAILQ_INSERT_TAIL(&by_age, entry, by_age);
    }
    pthread_mutex_unlock(&mutex);
    return entry != nullptr;
}

static void *serve(void *seed)
{
    static const char value[100] = "fetched from afar";
    for (int i = 0; i < LOOKUPS; i++) {
        unsigned key = (unsigned)rand_r(seed) % KEYS;
        if (!touch(key) && !insert(key, value, 1 + key % sizeof value))
            break;
    }
    return nullptr;
}

int main()
{
    if (mtpool_get_option(MTPOOL_OPT_LIMIT) == 0)
        mtpool_set_option(MTPOOL_OPT_LIMIT, 3 << 20);
    mtpool_set_oom_handler(evict_oldest);

    pthread_t threads[THREADS];
    unsigned seeds[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        seeds[i] = i;
        if (pthread_create(&threads[i], nullptr, serve, &seeds[i]) != 0)
            return 1;
    }
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);

    mtpool_stats stats;
    mtpool_get_stats(&stats);
    printf("%zu%% full after %zu evictions and %zu failures\n",
           stats.live_bytes * 100 / mtpool_get_option(MTPOOL_OPT_LIMIT), evictions, stats.failures);
    return 0;
}
