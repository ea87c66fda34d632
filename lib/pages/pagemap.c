#include "pagemap.h"

#include "../base/message.h"
#include "../base/os.h"

void *mtp_pagemap_root[ROOT_LEAVES];

static unsigned char window[MTPOOL_WINDOW_UNITS];
static uintptr_t window_start;
static uintptr_t next_region; /* atomic */

void mtp_pagemap_start()
{
    next_region = mtp_os_quiet_address(REGION_BYTES);
    window_start = next_region / UNIT_BYTES;
}

/* ---- Regions and runs ---- */

#define LEAF_BYTES round_up(LEAF_REGIONS * sizeof(void *), mtp_os_page_bytes())
#define RECORD_BYTES round_up(sizeof(struct region), mtp_os_page_bytes())

struct record_pages mtp_pagemap_map_ahead(size_t bytes)
{
    size_t regions = bytes / REGION_BYTES + 2, leaves = regions / LEAF_REGIONS + 2;
    size_t length = regions * RECORD_BYTES + leaves * LEAF_BYTES;
    char *start = mtp_os_map_small(length, 1);
    return (struct record_pages){start, start ? length : 0};
}

static void *make_once(void **slot, size_t bytes, struct record_pages *ahead)
{
    void *made = nullptr;
    if (!ahead)
        return mtp_os_map_once(slot, bytes);
    if (!__atomic_compare_exchange_n(slot, &made, ahead->start, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        return made;
    made = ahead->start;
    *ahead = (struct record_pages){ahead->start + bytes, ahead->bytes - bytes};
    return made;
}

bool mtp_pagemap_cover(const char *start, size_t bytes, struct record_pages *ahead)
{
    size_t last = ((uintptr_t)start + bytes - 1) / REGION_BYTES;
    if (last / LEAF_REGIONS >= ROOT_LEAVES)
        return false;
    for (size_t number = (uintptr_t)start / REGION_BYTES; number <= last; number++) {
        void **leaf = make_once(&mtp_pagemap_root[number / LEAF_REGIONS], LEAF_BYTES, ahead);
        if (!leaf || !make_once(&leaf[number % LEAF_REGIONS], RECORD_BYTES, ahead))
            return false;
    }
    return true;
}

void mtp_pagemap_assign(const char *start, size_t bytes, struct run *run)
{
    for (size_t left = units_touched(start, bytes); left > 0;) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): the range has been covered */
        struct run **slots = region_of(start)->runs + unit_of(start);
        size_t count = min_size(left, REGION_UNITS - unit_of(start));
        for (size_t i = 0; i < count; i++)
            POKE(slots[i], run);
        start += count * UNIT_BYTES;
        left -= count;
    }
}

struct run *mtp_pagemap_add_run(char *start, size_t bytes)
{
    struct run *run = memset(region_of(start)->records[unit_of(start)], 0, RUN_RECORD_BYTES);
    run->start = start;
    run->bytes = bytes;
    IN_THIS_ORDER();
    mtp_pagemap_assign(start, bytes, run);
    return run;
}

void mtp_pagemap_each_region(void (*visit)(struct region *region, char *start))
{
    for (size_t root = 0; root < ROOT_LEAVES; root++) {
        struct region **leaf = PEEK(mtp_pagemap_root[root]);
        for (size_t i = 0; leaf && i < LEAF_REGIONS; i++)
            if (PEEK(leaf[i]))
                visit(leaf[i], (char *)((root * LEAF_REGIONS + i) * REGION_BYTES));
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a visitor */
static void unmap_record(struct region *region, char *)
{
    mtp_os_unmap(region, RECORD_BYTES);
}

void mtp_pagemap_unmap_all()
{
    mtp_pagemap_each_region(unmap_record);
    for (size_t root = 0; root < ROOT_LEAVES; root++) {
        void *leaf = PEEK(mtp_pagemap_root[root]);
        if (leaf) {
            POKE(mtp_pagemap_root[root], nullptr);
            mtp_os_unmap(leaf, LEAF_BYTES);
        }
    }
}

bool mtp_pagemap_owns(const void *address)
{
    const struct region *region = region_of(address);
    return region && (run_of(address) || PEEK(region->mapped) & frame_bit_of(address));
}

void mtp_pagemap_note_unmapping(const char *start, size_t bytes)
{
    mtp_pagemap_label(start, bytes, 0);
    for (size_t at = 0; at < bytes; at += FRAME_BYTES)
        ATOMIC_OR(region_of(start + at)->unmapped_since, frame_bit_of(start + at));
}

void mtp_pagemap_check_foreign(const void *block)
{
    if (mtp_pagemap_owns(block))
        mtp_abort_misuse(DOUBLE_FREE, block);
    struct region *region = region_of(block);
    if (!region || !(PEEK(region->unmapped_since) & frame_bit_of(block)))
        return;
    if (mtp_os_is_unmapped(block))
        mtp_abort_misuse(DOUBLE_FREE, block);
    /* Another allocator has it now, and its frees should not each cost a system call. */
    ATOMIC_AND(region->unmapped_since, ~frame_bit_of(block));
}

/* ---- The window ---- */

uintptr_t mtp_pagemap_book_region()
{
    return window_start ? __atomic_fetch_add(&next_region, REGION_BYTES, __ATOMIC_RELAXED) : 0;
}

void mtp_pagemap_cancel_region(uintptr_t start)
{
    uintptr_t if_last = start + REGION_BYTES;
    __atomic_compare_exchange_n(&next_region, &if_last, start, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
}

void mtp_pagemap_show_window(struct mtpool_front *front)
{
    front->window = window;
    front->window_start = window_start;
}

void mtp_pagemap_label(const char *start, size_t bytes, size_t list)
{
    uintptr_t place = (uintptr_t)start / UNIT_BYTES - window_start;
    /* Every thread reads these lines, so a store that changes nothing is worth saving. */
    for (uintptr_t end = min_size(place + bytes / UNIT_BYTES, MTPOOL_WINDOW_UNITS); place < end;
         place++)
        if (PEEK(window[place]) != list)
            POKE(window[place], (unsigned char)list);
}
