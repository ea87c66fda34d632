#include "work.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef MTP_CHECKED
void mtpool_check_heap(); /* NOLINT(readability-redundant-declaration) */
#endif

/* ---- Loads ---- */

void churn()
{
    /* Relaxed, lest it order the threads for ThreadSanitizer. */
    static atomic_uint calls;
    uint64_t random = atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
    struct {
        void *block;
        size_t size;
    } held[400];
    uint64_t seed = random_next(&random);
    size_t count = 1 + random_below(&random, COUNT(held));
    size_t usual = 1 + random_below(&random, 128);

    for (size_t i = 0; i < count; i++) {
        held[i].size = i % 4 ? usual : 1 + random_below(&random, 160);
        held[i].block = door_alloc(held[i].size);
        CHECK(held[i].block);
        fill(held[i].block, held[i].size, seed + i);
    }
    for (size_t i = 0; i < count; i++) {
        CHECK(holds(held[i].block, held[i].size, seed + i));
        if (i % 2)
            door_free(held[i].block);
        else
            door_free_sized(held[i].block, held[i].size);
    }
}

void warm_every_bucket()
{
    for (size_t size = 8; size <= 128; size += 8)
        chain_free(chain_new(200 * size, size));
}

static bool lengthen(struct link **chain, size_t size)
{
    struct link *link = door_alloc(size);
    if (!link)
        return false;
    link->next = *chain;
    *chain = link;
    return true;
}

struct link *chain_new(size_t bytes, size_t size)
{
    struct link *chain = nullptr;
    for (size_t i = 0; i < bytes / size; i++)
        CHECK(lengthen(&chain, size));
    return chain;
}

struct link *chain_until_refused(size_t size, size_t *bytes)
{
    struct link *chain = nullptr;
    for (*bytes = 0; lengthen(&chain, size); *bytes += size)
        CHECK_LE(*bytes, 1024 * MIB);
    CHECK(errno == ENOMEM);
    return chain;
}

void chain_free(struct link *chain)
{
    for (struct link *next; chain; chain = next) {
        next = chain->next;
        door_free(chain);
    }
}

/* ---- Threads and processes ---- */

struct member {
    pthread_t thread;
    void (*body)(size_t number);
    size_t number;
};

static void *run_member(void *argument)
{
    const struct member *member = argument;
    member->body(member->number);
    return nullptr;
}

struct crowd crowd_start(size_t count, void (*body)(size_t number))
{
    size_t least = (size_t)PTHREAD_STACK_MIN;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SANITIZED ? 2 * MIB : least + 48 * KIB);

    struct crowd crowd = {count, calloc(count, sizeof(struct member))};
    CHECK(crowd.members);
    for (size_t i = 0; i < count; i++) {
        struct member *member = &crowd.members[i];
        *member = (struct member){.body = body, .number = i};
        skip_if(pthread_create(&member->thread, &attributes, run_member, member) == EAGAIN,
                "the system does not allow so many threads");
    }
    pthread_attr_destroy(&attributes);
    return crowd;
}

void crowd_join(struct crowd crowd)
{
    for (size_t i = 0; i < crowd.count; i++)
        CHECK(pthread_join(crowd.members[i].thread, nullptr) == 0);
    free(crowd.members);
}

void on_threads(size_t count, void (*body)(size_t number))
{
    crowd_join(crowd_start(count, body));
}

static struct {
    pthread_barrier_t all_here;
    void (*before)(), (*after)();
} parking;

static void park(size_t)
{
    parking.before();
    pthread_barrier_wait(&parking.all_here);
    pthread_barrier_wait(&parking.all_here);
    if (parking.after)
        parking.after();
}

struct crowd crowd_park(size_t count, void (*before)(), void (*after)())
{
    parking.before = before;
    parking.after = after;
    pthread_barrier_init(&parking.all_here, nullptr, (unsigned)count + 1);
    struct crowd crowd = crowd_start(count, park);
    pthread_barrier_wait(&parking.all_here);
    return crowd;
}

void crowd_wake_and_join(struct crowd crowd)
{
    pthread_barrier_wait(&parking.all_here);
    crowd_join(crowd);
    pthread_barrier_destroy(&parking.all_here);
}

static void (*repeated)(size_t number);
static atomic_bool stopping;

static void repeat(size_t number)
{
    do
        repeated(number);
    while (!atomic_load_explicit(&stopping, memory_order_relaxed));
}

struct crowd crowd_repeat(size_t count, void (*step)(size_t number))
{
    repeated = step;
    stopping = false;
    return crowd_start(count, repeat);
}

void crowd_stop(struct crowd crowd)
{
    stopping = true;
    crowd_join(crowd);
}

void in_child(void (*body)())
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60);
        body();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_EQ((size_t)status, 0);
}

void end_if_stuck()
{
    alarm(60);
}

void let_others_run()
{
    usleep(500);
}

pid_t thread_id()
{
    return (pid_t)syscall(SYS_gettid);
}

/* No stdio streams, whose locks the other thread may hold. */
static bool is_blocked(pid_t thread)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)thread);
    int file = open(path, O_RDONLY);
    if (file < 0)
        return true;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    return length <= 0 || strstr(text, ") S ");
}

void wait_until_blocked(pid_t thread)
{
    while (!is_blocked(thread))
        let_others_run();
}

/* ---- Measurements ---- */

void set_option(mtpool_option option, size_t value)
{
    int error = mtpool_set_option(option, value);
    skip_if(DOOR_SLACK && error == EBUSY, "the C library has allocated already");
    CHECK(error == 0);
}

void serve_every_size()
{
    if (mtpool_get_option(MTPOOL_OPT_MAX_BYTES) != SIZE_MAX)
        set_option(MTPOOL_OPT_MAX_BYTES, SIZE_MAX);
}

void check_heap()
{
#ifdef MTP_CHECKED
    mtpool_check_heap();
#endif
}

void check_nothing_live()
{
    CHECK_LE(stats_now().live_bytes, DOOR_SLACK);
}

void check_nothing_stranded()
{
    check_nothing_live();
    check_heap();
    mtpool_trim();
    check_heap();
    CHECK_EQ(stats_now().cached_bytes, 0);
    CHECK_LE(stats_now().committed_bytes, 16 * DOOR_SLACK);
}

void needs_true_memory_figures()
{
    skip_if(SANITIZED || is_emulated(), "a tool's memory would be counted too");
}

/* No stdio, which allocates. */
size_t number_in_file(const char *path, const char *label)
{
    char text[4096] = "";
    int file = open(path, O_RDONLY);
    skip_if(file < 0, path);
    CHECK(read(file, text, sizeof text - 1) > 0);
    close(file);
    const char *found = strstr(text, label);
    CHECK(found);
    return strtoul(found + strlen(label), nullptr, 10);
}

/* smaps_rollup walks the page tables; the figure in `status` is only an estimate. */
size_t resident_bytes()
{
    return number_in_file("/proc/self/smaps_rollup", "Anonymous:") * KIB;
}

size_t mapped_bytes()
{
    return number_in_file("/proc/self/status", "VmSize:") * KIB;
}

size_t page_faults()
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (size_t)(usage.ru_minflt + usage.ru_majflt);
}

size_t bytes_advised_as_huge()
{
    FILE *smaps = fopen("/proc/self/smaps", "r");
    CHECK(smaps);
    size_t size = 0, advised = 0;
    for (char line[512]; fgets(line, sizeof line, smaps);) {
        if (strncmp(line, "Size:", 5) == 0)
            size = strtoul(line + 5, nullptr, 10) * KIB;
        if (strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " hg"))
            advised += size;
    }
    fclose(smaps);
    return advised;
}

static uint64_t entry_of(int file, uint64_t index)
{
    uint64_t entry = 0;
    CHECK(pread(file, &entry, sizeof entry, (off_t)(index * sizeof entry)) == sizeof entry);
    return entry;
}

size_t huge_pages_under(void *const *blocks, size_t count)
{
    enum { COMPOUND_TAIL = 1 << 16, TRANSPARENT_HUGE = 1 << 22, FRAME_BITS = 55 };
    int map = open("/proc/self/pagemap", O_RDONLY), flags = open("/proc/kpageflags", O_RDONLY);
    skip_if(map < 0 || flags < 0, "may not read the flags of physical pages");
    size_t found = 0;
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t frame = entry_of(map, (uintptr_t)blocks[i] / (4 * KIB));
        frame &= ((uint64_t)1 << FRAME_BITS) - 1;
        skip_if(frame == 0, "may not see physical addresses");
        /* Only in a page of 512 is the middle one a tail. */
        uint64_t middle = frame / 512 * 512 + 256, state = entry_of(flags, middle);
        found += middle != previous && (state & COMPOUND_TAIL) && (state & TRANSPARENT_HUGE);
        previous = middle;
    }
    close(map);
    close(flags);
    return found;
}

static size_t at_start;

void start_measuring()
{
    needs_true_memory_figures();
    at_start = resident_bytes();
}

size_t growth()
{
    size_t now = resident_bytes();
    return now > at_start ? now - at_start : 0;
}
