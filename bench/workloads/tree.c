/* tree: builds, walks and frees balanced trees of a few hundred thousand nodes. */
#include "harness/door.h"
#include "workloads.h"

constexpr int USUAL_NODES = 300000;
constexpr int OPERATIONS = 9000000;

struct tree {
    uintptr_t value;
    struct tree *left, *right;
};

static uint64_t walk(const struct tree *tree)
{
    return tree->value + (tree->left ? walk(tree->left) : 0) +
           (tree->right ? walk(tree->right) : 0);
}

/* A recursive function cannot be inlined to make its size a constant, so each size has its own. */
#define DEFINE_TREE(size)                                                                          \
    static struct tree *build_##size(size_t nodes)                                                 \
    {                                                                                              \
        struct tree *tree = new_block(size, nodes);                                                \
        tree->left = nodes > 1 ? build_##size(nodes / 2) : nullptr;                                \
        tree->right = nodes > 2 ? build_##size((nodes - 1) / 2) : nullptr;                         \
        return tree;                                                                               \
    }                                                                                              \
                                                                                                   \
    static void drop_##size(struct tree *tree)                                                     \
    {                                                                                              \
        if (tree->left)                                                                            \
            drop_##size(tree->left);                                                               \
        if (tree->right)                                                                           \
            drop_##size(tree->right);                                                              \
        door_free(tree, size);                                                                     \
    }

DEFINE_TREE(32)
DEFINE_TREE(24)
DEFINE_TREE(56)

static const struct kind {
    struct tree *(*build)(size_t nodes);
    void (*drop)(struct tree *tree);
} kinds[] = {{build_32, drop_32}, {build_24, drop_24}, {build_56, drop_56}};

static void grow_trees(struct worker *worker)
{
    const struct kind *kind = &kinds[options.variant % (sizeof kinds / sizeof *kinds)];
    size_t nodes = live_count(USUAL_NODES);
    size_t trees = work_count(OPERATIONS / worker->threads / nodes);
    uint64_t sum = 0;

    start_clock(worker);
    door_mark();
    for (size_t i = 0; i < trees; i++) {
        struct tree *tree = kind->build(nodes);
        sum += walk(tree);
        kind->drop(tree);
        door_rewind();
    }
    stop_clock(worker, trees * nodes, sum);
}

void run_tree()
{
    time_workers(thread_count(2), grow_trees, nullptr);
}
