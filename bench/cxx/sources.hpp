// Sources of nodes, each with object_pool's `construct` and `destroy`.
#ifndef BENCH_SOURCES_HPP
#define BENCH_SOURCES_HPP

#include "cxx.hpp"

#include <boost/pool/pool.hpp>
#include <memory_resource>
#include <mtpool.hpp>

template <class Allocator>
struct from_allocator {
    Allocator allocator;

    node *construct(uint64_t value) { return new (allocator.allocate(1)) node(value); }
    void destroy(node *object) { allocator.deallocate(object, 1); }
};

inline node *construct_in(void *block, uint64_t value)
{
    if (__builtin_expect(!block, 0))
        fail("out of memory");
    return new (block) node(value);
}

struct from_mtpool_alloc {
    static node *construct(uint64_t value)
    {
        return construct_in(mtpool_alloc(sizeof(node)), value);
    }
    static void destroy(node *object) { mtpool_free_sized(object, sizeof(node)); }
};

struct from_malloc {
    static node *construct(uint64_t value) { return construct_in(malloc(sizeof(node)), value); }
    static void destroy(node *object) { free(object); }
};

struct from_pmr {
    std::pmr::synchronized_pool_resource resource;

    node *construct(uint64_t value)
    {
        return new (resource.allocate(sizeof(node), alignof(node))) node(value);
    }
    void destroy(node *object) { resource.deallocate(object, sizeof(node), alignof(node)); }
};

// For one thread only.
struct from_unlocked_boost {
    boost::pool<> pool{sizeof(node)};

    node *construct(uint64_t value) { return construct_in(pool.malloc(), value); }
    void destroy(node *object) { pool.free(object); }
};

#endif
