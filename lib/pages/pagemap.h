/* From an address to its run, without a lock.
 *
 * Memory is handed out in runs of 64 KiB units, mapped in frames of 2 MiB, and described in aligned
 * regions of 64 MiB. A region's record is made when something of ours is first mapped in it, and
 * lasts as long as the library, so a look-up may race with anything.
 *
 * The window is a short cut for the inline free: a byte for each unit of the stretch of addresses
 * where the heap asks to be placed. Memory that lands elsewhere is only slower to free into. */
#ifndef MTP_PAGEMAP_H
#define MTP_PAGEMAP_H

#include "../base/bits.h"
#include "../base/ring.h"

constexpr size_t UNIT_BYTES = (size_t)1 << MTPOOL_UNIT_SHIFT;
constexpr size_t FRAME_BYTES = 2 * MIB; /* a huge page */
constexpr size_t REGION_BYTES = 64 * MIB;
constexpr size_t FRAME_UNITS = FRAME_BYTES / UNIT_BYTES;
constexpr size_t REGION_UNITS = REGION_BYTES / UNIT_BYTES;
constexpr size_t REGION_FRAMES = REGION_BYTES / FRAME_BYTES;

/* Neighbouring units that are in use together. */
struct run {
    char *start;
    size_t bytes;
    uint16_t colour; /* where its first block starts */
    bool is_mapping; /* of its own, outside any zone; aligned only to a page */
    bool is_kept;    /* a large block that has been freed, and is not yet taken apart */
    bool is_span;    /* cut into blocks by the pool; otherwise it is one large block */
};

static inline char *first_block_of(const struct run *run)
{
    return run->start + run->colour;
}

/* A run's record has room for what the pool keeps about a span. */
constexpr size_t RUN_RECORD_BYTES = 128;

/* What a unit that is in no run can be. */
enum unit_kind {
    FREE,  /* mapped, and for any run */
    DIRTY, /* free, and not released since it was last in a run */
    READY, /* paged in with a huge page, and never yet in a run: only for dense spans */
    /* Not mapped, and thought to be nobody else's. Each region grows for one of the two uses, so
     * that neighbouring frames have the same advice, and the kernel keeps them in one mapping. */
    VACANT_FOR_SPARSE,
    VACANT_FOR_DENSE,
    UNIT_KINDS
};

constexpr size_t REGION_WORDS = REGION_UNITS / WORD_BITS;

/* A region's units of one kind. */
struct unit_set {
    struct link link; /* in its zone, while longest > 0 */
    size_t longest;   /* no stretch of its units is longer */
    uint64_t bits[REGION_WORDS];
};

/* Guarded by the lock of its zone, but for the atomic fields.
 *
 *   DIRTY is a subset of FREE, and the other sets share no unit
 *   a frame that is advised to be a huge page has no unit that is FREE and not DIRTY */
struct region {
    struct link link; /* in its zone's `keeping` ring, while kept_units > 0 */
    char *start;
    struct zone *first_zone;    /* atomic, and set once */
    struct zone *zone;          /* the same, under its lock; NULL if it has only mappings */
    struct region *older;       /* of the same zone */
    enum unit_kind vacant_kind; /* what its unmapped units become */
    size_t kept_units;          /* DIRTY or READY */
    struct unit_set sets[UNIT_KINDS];

    /* See release.c. */
    uint64_t young[REGION_WORDS]; /* units that were freed or paged in during `young_lap` */
    size_t young_lap;
    size_t passed_at; /* where the hand was when it last found nothing here */

    /* A bit for each frame. All atomic. */
    atomic64 mapped;
    atomic64 huge;           /* may be a huge page, which must be split before it gets a hole */
    atomic64 holed;          /* was one, and got a hole after the process had forked */
    atomic64 unmapped_since; /* was ours once: to recognise a double free */

    struct run *runs[REGION_UNITS]; /* atomic: by any unit of the run; NULL for none */
    /* By the first unit of the run. Those of one frame fill one page. */
    alignas(4 * KIB) char records[REGION_UNITS][RUN_RECORD_BYTES];
};

constexpr size_t LEAF_REGIONS = (size_t)1 << 11;
constexpr size_t ROOT_LEAVES = sizeof(void *) == 8 ? (size_t)1 << 11 : 1;
EXTERN void *mtp_pagemap_root[ROOT_LEAVES];

static inline struct region *region_of(const void *address)
{
    size_t number = (uintptr_t)address / REGION_BYTES;
    if (number / LEAF_REGIONS >= ROOT_LEAVES)
        return nullptr;
    void **leaf = __atomic_load_n(&mtp_pagemap_root[number / LEAF_REGIONS], __ATOMIC_ACQUIRE);
    return leaf ? __atomic_load_n(&leaf[number % LEAF_REGIONS], __ATOMIC_ACQUIRE) : nullptr;
}

/* Its place in its region. */
static inline size_t unit_of(const void *address)
{
    return (uintptr_t)address / UNIT_BYTES % REGION_UNITS;
}

static inline size_t units_touched(const void *start, size_t bytes)
{
    return round_up((uintptr_t)start % UNIT_BYTES + bytes, UNIT_BYTES) / UNIT_BYTES;
}

static inline uint64_t frame_bit_of(const void *address)
{
    return (uint64_t)1 << unit_of(address) / FRAME_UNITS;
}

/* NULL for an address that is in no run. */
static inline struct run *run_of(const void *address)
{
    const struct region *region = region_of(address);
    return region ? PEEK(region->runs[unit_of(address)]) : nullptr;
}

/* Whether the address is in a run, or in a zone's free units. */
bool mtp_pagemap_owns(const void *address);
/* For a block that is in no run. Aborts if it lies in free units, or in memory that was ours and is
 * now unmapped, since it has then been freed before. */
void mtp_pagemap_check_foreign(const void *block);

void mtp_pagemap_start();

/* Pages for the records of a range whose address is not known yet. The caller unmaps the rest. */
struct record_pages {
    char *start; /* NULL if the system has no more */
    size_t bytes;
};

struct record_pages mtp_pagemap_map_ahead(size_t bytes);
/* Makes the records of the regions that the range touches, from `ahead` unless that is NULL.
 * False if there is no memory for them. */
bool mtp_pagemap_cover(const char *start, size_t bytes, struct record_pages *ahead);
/* Makes a run of a covered range, with a record that is otherwise zero. */
struct run *mtp_pagemap_add_run(char *start, size_t bytes);
/* Says which run, or NULL, the units of a range belong to. */
void mtp_pagemap_assign(const char *start, size_t bytes, struct run *run);
/* Before the range is unmapped, for someone else may get it at once. */
void mtp_pagemap_note_unmapping(const char *start, size_t bytes);

/* Both need no other thread to be in the library. The second also needs every region to be
 * empty. */
void mtp_pagemap_each_region(void (*visit)(struct region *region, char *start));
void mtp_pagemap_unmap_all();

/* The address of a region of the window that no zone has yet, or 0. One that goes unused is
 * cancelled, or a series of refusals would use the window up. */
uintptr_t mtp_pagemap_book_region();
void mtp_pagemap_cancel_region(uintptr_t start);
void mtp_pagemap_show_window(struct mtpool_front *front);
/* Tells the inline free which list takes the blocks of a range; 0 sends it to the library. */
void mtp_pagemap_label(const char *start, size_t bytes, size_t list);

#endif
