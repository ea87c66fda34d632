// The workloads of bench/via-cxx. Each takes the name of a contender.
#ifndef BENCH_CXX_HPP
#define BENCH_CXX_HPP

#include <string_view>

extern "C" {
#include "harness/harness.h"
}

// Objects of one type, from one source that all threads share.
void run_request(std::string_view contender);
void run_churn(std::string_view contender);

// Pools that come and go.
void run_pool_per_request(std::string_view contender);
void run_small_pools(std::string_view contender);

// An arena for each request of so many blocks.
void run_arenas(std::string_view contender, size_t blocks);

// A container for each thread.
void run_map(std::string_view contender);
void run_list(std::string_view contender);
void run_unordered_map(std::string_view contender);

struct node {
    explicit node(uint64_t value) : first(value), last(value) {}

    uint64_t first;
    uint64_t unwritten[4];
    uint64_t last;
};

// Lets the address escape, so that the compiler can remove neither the object nor its stores.
inline node *escaped(node *object)
{
    __asm__ volatile("" : : "r"(object) : "memory");
    return object;
}

#endif
