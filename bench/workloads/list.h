/* Linked lists of nodes of random sizes, kept in the order of their allocation. */
#ifndef BENCH_LIST_H
#define BENCH_LIST_H

#include "harness/door.h"

struct node {
    struct node *next;
    size_t size;
};

INLINE struct sizes node_sizes()
{
    return size_range(sizeof(struct node));
}

INLINE struct node *new_node(size_t size)
{
    struct node *node = new_block(size, 0);
    node->size = size;
    return node;
}

INLINE struct node *build_list(size_t length, uint64_t *random, struct sizes sizes)
{
    struct node *head = nullptr;
    for (struct node **link = &head; length > 0; length--, link = &(*link)->next)
        *link = new_node(random_size(random, sizes));
    return head;
}

/* This and free_list return the sum of the nodes' sizes. */
INLINE uint64_t walk_list(const struct node *node)
{
    uint64_t bytes = 0;
    for (; node; node = node->next)
        bytes += node->size;
    return bytes;
}

INLINE uint64_t free_list(struct node *node)
{
    uint64_t bytes = 0;
    while (node) {
        bytes += node->size;
        node = (struct node *)consume(node, node->size);
    }
    return bytes;
}

#endif
