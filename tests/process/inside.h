/* A hand inside the library, for cases that link it statically. */
#ifndef TESTS_INSIDE_H
#define TESTS_INSIDE_H

#include <stddef.h>

size_t shard_of(const void *block);
/* Whether its chunk lies where the heap asked for it. */
bool is_in_window(const void *block);
/* As a thread that is preempted in the middle of a refill, and that goes on. */
void hold_shard(size_t shard);
void let_go_of_shard(size_t shard);
bool is_shard_held(size_t shard);
/* These lock or unlock behind the library's back, so that any visit would hang. The second is for
 * every shard and zone but the first. */
void hold_zone(size_t shard, bool hold);
void hold_other_shards(bool hold);
/* A sum of the totals that all threads share, which changes when one is written. */
size_t shared_totals();
/* The statistic, without taking any lock. */
size_t sleeps_so_far();

#endif
