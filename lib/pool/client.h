/* What the pool knows of the thread that calls it. A thread with no cache passes NULL, and then
 * uses the first shard and the common ledger. */
#ifndef MTP_CLIENT_H
#define MTP_CLIENT_H

#include "../base/cpu.h"

/* The bytes that a thread has taken, less those that it has returned. Sums wrap. */
struct ledger {
    size_t unmetered;         /* see limit.h */
    size_t first_level_bytes; /* this and the next are for the statistics, limit or none */
    size_t large_bytes;
};

/* Written by its thread alone. Others peek at the ledger. */
struct client {
    struct ledger ledger;
    size_t shard;
    size_t refused_bytes; /* the rounded size of a block that MTPOOL_LIMIT has just refused */
    int *errno_at;        /* saves a call for each free on the first level */
    bool is_alone;        /* it has closed the gate, to make room for its request */
};

/* For those who pass NULL, and what exited threads left. Atomic. */
EXTERN struct ledger mtp_common_ledger;

#define LEDGER_ADD(client, field, bytes)                                                           \
    (likely(client) ? POKE((client)->ledger.field, (client)->ledger.field + (bytes))               \
                    : ATOMIC_ADD(mtp_common_ledger.field, bytes))

static inline size_t client_shard(const struct client *client)
{
    return likely(client) ? client->shard : 0;
}

/* A thread moves when it starts, wakes to an emptied cache, or meets another in its shard. To
 * follow every migration would leave partly used spans and huge pages in every shard, even for a
 * program with one thread. */
static inline void client_follow_cpu(struct client *client)
{
    if (client)
        client->shard = mtp_shard_of_cpu();
}

static inline void client_note_refusal(struct client *client, size_t bytes)
{
    if (client)
        client->refused_bytes = bytes;
}

#endif
