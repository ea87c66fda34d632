/* The system may give addresses to another thread the moment that they are unmapped, so they leave
 * the page map first. */
#include "mapping.h"

#include "../base/os.h"
#include "retain.h"

static char *map_covered(size_t bytes, size_t alignment)
{
    char *start = mtp_os_map(bytes, max_size(alignment, UNIT_BYTES), 0);
    if (!start || mtp_pagemap_cover(start, bytes))
        return start;
    mtp_os_unmap(start, bytes);
    return NULL;
}

static struct run *add_mapping(char *start, size_t bytes)
{
    struct run *run = mtp_pagemap_add_run(start, bytes);
    run->is_mapping = true;
    retain_add_committed(bytes);
    return run;
}

static void remove_mapping(char *start, size_t bytes)
{
    mtp_pagemap_assign(start, bytes, NULL);
    mtp_pagemap_note_unmapping(start, bytes);
    retain_add_committed(-bytes);
}

struct run *mtp_mapping_take(size_t bytes, size_t alignment)
{
    char *start = map_covered(bytes, alignment);
    return start ? add_mapping(start, bytes) : NULL;
}

void mtp_mapping_give(struct run *run)
{
    char *start = run->start;
    size_t bytes = run->bytes;
    remove_mapping(start, bytes);
    ATOMIC_ADD(mtp_totals.released, bytes);
    if (!mtp_os_unmap(start, bytes))
        mtp_os_release(start, bytes);
}

/* The system moves the pages, and copies nothing. */
static struct run *move_mapping(char *start, size_t old_bytes, size_t bytes)
{
    char *to = map_covered(bytes, 1);
    if (!to)
        return NULL;
    remove_mapping(start, old_bytes);
    if (mtp_os_move(start, old_bytes, bytes, to) == 0)
        return add_mapping(to, bytes);
    /* The system may have unmapped `to` already, and given it to another thread. So it stays. */
    add_mapping(start, old_bytes);
    return NULL;
}

static struct run *grow_mapping(struct run *run, size_t bytes)
{
    char *start = run->start;
    size_t old_bytes = run->bytes;
    int error = mtp_os_extend(start, old_bytes, bytes);
    if (error != 0) /* after any other error, a move would fail too */
        return error == ENOMEM ? move_mapping(start, old_bytes, bytes) : NULL;
    if (!mtp_pagemap_cover(start, bytes)) {
        mtp_os_unmap(start + old_bytes, bytes - old_bytes);
        return NULL;
    }
    mtp_pagemap_assign(start + old_bytes, bytes - old_bytes, run);
    retain_add_committed(bytes - old_bytes);
    run->bytes = bytes;
    return run;
}

struct run *mtp_mapping_resize(struct run *run, size_t bytes)
{
    if (bytes > run->bytes)
        return grow_mapping(run, bytes);
    remove_mapping(run->start + bytes, run->bytes - bytes);
    mtp_os_unmap(run->start + bytes, run->bytes - bytes);
    run->bytes = bytes;
    return run;
}
