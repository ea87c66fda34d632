#include "worker.h"

#include "random.h"

#include <mtpool.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A burst is cut into strides. Reading the clock costs more than a call, so few are timed. */
constexpr int STRIDE = 64;
constexpr int TIMED_ONE_IN = 256;
constexpr int EVICTED_AT_ONCE = 16;

/* Each block holds a copy of a stretch of one random tape, from an offset of its own. */
constexpr int TAPE_OFFSETS = 4096;

enum calls { SIZED, UNSIZED, MALLOC };

/* Constant once the workers exist. */
static struct {
    const struct options *options;
    struct outcome *outcome;
    struct worker *workers;
    enum calls calls;
    unsigned char *tape;
    uint32_t deck[DECK_SIZES + STRIDE];
} load;

/* For the out-of-memory handler: who runs on this thread, and the live set in its hands. */
static thread_local struct worker *this_worker;
static thread_local struct slot *these_slots;

void fail(const char *format, ...)
{
    if (atomic_flag_test_and_set(&load.outcome->failed))
        for (;;)
            pause();
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(load.outcome->failure, sizeof load.outcome->failure, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

[[noreturn]] static void fail_contents(const struct slot *slot)
{
    const unsigned char *written = load.tape + slot->tape_offset;
    uint32_t at = 0;
    while (at + 1 < slot->size && slot->block[at] == written[at])
        at++;
    fail("corrupted contents: byte %u of the %u-byte block %p is 0x%02x, not 0x%02x", at,
         slot->size, (void *)slot->block, slot->block[at], written[at]);
}

static void note_refusal(struct worker *worker, uint32_t size)
{
    if (load.calls == MALLOC || !mtpool_get_option(MTPOOL_OPT_LIMIT))
        fail("out of memory: a request for %u bytes was refused", size);
    worker->refusals++;
}

/* The next two are compiled once for each value of `calls` and `timed`, so neither costs a test. */

ALWAYS_INLINE void free_slots(struct worker *worker, struct slot *slot, uint32_t count,
                              enum calls calls, bool timed)
{
    const unsigned char *tape = load.tape;
    uint16_t number = worker->number;
    uint32_t frees = count;
    uint32_t cross_frees = 0;
    for (const struct slot *end = slot + count; slot < end; slot++) {
        struct slot held = *slot;
        if (!held.block) {
            frees--;
            continue;
        }
        if (memcmp(held.block, tape + held.tape_offset, held.size) != 0)
            fail_contents(slot);
        cross_frees += held.allocated_by != number;
        slot->block = nullptr;

        uint64_t start = timed ? now_ns() : 0;
        if (calls == SIZED)
            mtpool_free_sized(held.block, held.size);
        else if (calls == UNSIZED)
            mtpool_free(held.block);
        else
            free(held.block);
        if (timed)
            histogram_add(&worker->latency, now_ns() - start);
    }
    worker->frees += frees;
    worker->cross_frees += cross_frees;
}

ALWAYS_INLINE void allocate_slots(struct worker *worker, struct slot *slot, uint32_t count,
                                  enum calls calls, bool timed)
{
    const unsigned char *tape = load.tape;
    uint16_t number = worker->number;
    const uint32_t *sizes = &load.deck[random_below(&worker->random, DECK_SIZES)];
    uint32_t first_offset = random_next(&worker->random);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = sizes[i];
        uint64_t start = timed ? now_ns() : 0;
        unsigned char *block = calls == MALLOC ? malloc(size) : mtpool_alloc(size);
        if (timed)
            histogram_add(&worker->latency, now_ns() - start);
        if (!block) {
            note_refusal(worker, size);
            continue;
        }

        /* Aligned to each power of two, up to 16, that divides the size. */
        if ((uintptr_t)block & (size - 1) & ~size & 15)
            fail("misaligned block: %p, for %u bytes", (void *)block, size);
        uint16_t offset = (first_offset + i) % TAPE_OFFSETS;
        memcpy(block, tape + offset, size);
        slot[i] = (struct slot){block, size, offset, number};
    }
}

#define FOR_THESE_CALLS(step, ...)                                                                 \
    (random_below(&worker->random, TIMED_ONE_IN) == 0 ? step(__VA_ARGS__, load.calls, true)        \
     : load.calls == SIZED                            ? step(__VA_ARGS__, SIZED, false)            \
     : load.calls == UNSIZED                          ? step(__VA_ARGS__, UNSIZED, false)          \
                                                      : step(__VA_ARGS__, MALLOC, false))

typedef void stride_step(struct worker *worker, struct slot *slots, uint32_t count);

static void free_stride(struct worker *worker, struct slot *slots, uint32_t count)
{
    FOR_THESE_CALLS(free_slots, worker, slots, count);
}

static void allocate_stride(struct worker *worker, struct slot *slots, uint32_t count)
{
    FOR_THESE_CALLS(allocate_slots, worker, slots, count);
}

/* Takes a step over `count` slots of a live set, going round at its end. */
static void walk(struct worker *worker, struct slot *slots, size_t at, size_t count,
                 stride_step *step)
{
    size_t live = load.options->live;
    this_worker = worker;
    these_slots = slots;
    for (unsigned strides = 1; count; strides++) {
        size_t stride = count < STRIDE ? count : STRIDE;
        if (stride > live - at)
            stride = live - at;
        step(worker, slots + at, (uint32_t)stride);
        at = at + stride == live ? 0 : at + stride;
        count -= stride;
        if (strides % 1024 == 0)
            load.outcome->heartbeat++;
    }
}

static bool evict(size_t)
{
    uint32_t live = (uint32_t)load.options->live;
    uint32_t start = random_below(&this_worker->random, live);
    unsigned evicted = 0;
    for (uint32_t i = 0; i < live && evicted < EVICTED_AT_ONCE; i++) {
        struct slot *slot = &these_slots[(start + i) % live];
        if (slot->block) {
            free_stride(this_worker, slot, 1);
            evicted++;
        }
    }
    this_worker->evictions += evicted;
    return evicted > 0;
}

/* Takes the worker's own live set, or any other while its share of cross-thread frees is short.
 * There are as many live sets as threads, so one is always to be had and nobody waits. */
static struct worker *borrow(struct worker *worker)
{
    uint32_t threads = (uint32_t)load.options->threads;
    uint32_t at = worker->number;
    if (at < threads && worker->cross_frees * 100 < worker->frees * load.options->cross)
        at = (at + 1 + random_below(&worker->random, threads - 1)) % threads;
    while (atomic_exchange_explicit(&load.workers[at].borrowed, true, memory_order_acquire))
        at = (at + 1) % threads;
    return &load.workers[at];
}

uint64_t worker_churn(struct worker *worker, uint64_t count)
{
    size_t live = load.options->live;
    size_t burst = load.options->burst < live ? load.options->burst : live;
    uint64_t done = 0;
    for (; done < count; done += burst) {
        struct worker *lender = borrow(worker);
        size_t start = random_below(&worker->random, (uint32_t)live);
        walk(worker, lender->slots, start, burst, free_stride);
        walk(worker, lender->slots, start, burst, allocate_stride);
        atomic_store_explicit(&lender->borrowed, false, memory_order_release);
    }
    worker->operations += done;
    return done;
}

void worker_fill(struct worker *worker)
{
    walk(worker, worker->slots, 0, load.options->live, allocate_stride);
    worker->latency = (struct histogram){};
    load.outcome->heartbeat++;
}

void worker_empty(struct worker *worker)
{
    walk(worker, worker->slots, 0, load.options->live, free_stride);
    load.outcome->heartbeat++;
}

size_t worker_usable_bytes(const struct worker *worker)
{
    size_t bytes = 0;
    for (size_t i = 0; i < load.options->live; i++)
        bytes += mtpool_usable_size(worker->slots[i].block);
    load.outcome->heartbeat++;
    return bytes;
}

/* Zeroed memory that neither allocator under test has a part in. */
static void *map(size_t count, size_t size)
{
    size_t bytes;
    void *memory = MAP_FAILED;
    if (!ckd_mul(&bytes, count, size))
        memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        fail("out of memory: no room for the tables of this load");
    return memory;
}

struct worker *workers_create(const struct options *options, enum allocator allocator,
                              struct outcome *outcome)
{
    load.options = options;
    load.outcome = outcome;
    load.calls = allocator == ON_MALLOC ? MALLOC : options->unsized ? UNSIZED : SIZED;
    mtpool_set_oom_handler(evict);

    uint64_t random = options->seed;
    size_t tape_bytes = TAPE_OFFSETS + (size_t)options->sizes.largest;
    load.tape = map(tape_bytes, 1);
    for (size_t i = 0; i < tape_bytes; i++)
        load.tape[i] = (unsigned char)random_below(&random, 256);

    memcpy(load.deck, options->sizes.deck, sizeof options->sizes.deck);
    random_shuffle(&random, load.deck, DECK_SIZES);
    memcpy(load.deck + DECK_SIZES, load.deck, STRIDE * sizeof *load.deck);

    load.workers = map(options->threads + 1, sizeof(struct worker));
    struct slot *slots = map(options->live, (options->threads + 1) * sizeof(struct slot));
    for (size_t i = 0; i <= options->threads; i++) {
        load.workers[i].number = (uint16_t)i;
        load.workers[i].slots = slots + i * options->live;
        load.workers[i].random = (uint64_t)random_next(&random) << 32 | i;
    }
    return load.workers;
}
