#include "large.h"

#include "../pages/heap.h"
#include "spares.h"
#include "surplus.h"

/* A run counts without its last unit, which its block may leave almost empty. `bytes` may be a
 * negative number. */
static void count_in_use(size_t bytes)
{
    ATOMIC_ADD(mtp_totals.in_use, bytes);
}

NOINLINE struct run *mtp_large_take_run(struct client *client, size_t bytes,
                                        const struct request *request)
{
    struct run_request pages = {bytes, request->alignment, .zeroed = request->zeroed,
                                .shard = client_shard(client)};
    struct run *run;
    while (!(run = mtp_pages_reuse(&pages)) && mtp_spares_drop_one(pages.shard))
        continue;
    bool has_grown = !run || run->is_mapping;
    if (!run && !(run = mtp_pages_take_new(&pages)))
        return nullptr;
    if (pages.has_waited)
        client_follow_cpu(client);
    count_in_use(bytes - UNIT_BYTES);
    if (has_grown)
        mtp_surplus_after_growth();
    return run;
}

void mtp_large_give_run(struct run *run, size_t shard)
{
    count_in_use(UNIT_BYTES - run->bytes);
    mtp_pages_give(run, shard, YOUNG);
    mtp_surplus_after_return();
}

void *mtp_large_resize(struct client *client, struct run *run, size_t size)
{
    struct large before = *large_in_run(run);
    size_t usable = large_usable_bytes(size), growth = excess(usable, before.usable);
    if (!large_count(client, growth, WITHIN_LIMIT))
        return nullptr;
    run = mtp_pages_resize(run, round_up(before.run.colour + usable, UNIT_BYTES));
    large_count(client, run ? -excess(before.usable, usable) : -growth, PAST_LIMIT);
    if (!run)
        return nullptr;
    run->colour = before.run.colour;
    large_in_run(run)->usable = usable;
    count_in_use(run->bytes - before.run.bytes);
    mtp_surplus_after_growth();
    return first_block_of(run);
}
