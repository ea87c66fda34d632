#include "sources.hpp"

#include <boost/pool/pool_alloc.hpp>
#include <ext/pool_allocator.h>
#include <string>
#include <vector>

namespace
{

constexpr size_t operations = 20'000'000; // of all threads together
constexpr size_t request_nodes = 48;
constexpr size_t churn_nodes = 2000;
constexpr size_t pool_nodes = 100;

// Contenders differ a hundredfold and so are given different work, which rules out a checksum.
template <class Source>
void check_and_destroy(Source &source, node *object)
{
    if (object->first != object->last)
        fail("an object was overwritten");
    source.destroy(object);
}

template <class Source>
void fill(Source &source, std::vector<node *> &nodes)
{
    uint64_t value = 0;
    for (node *&each : nodes)
        each = escaped(source.construct(value++));
}

template <class Source>
void drain(Source &source, const std::vector<node *> &nodes)
{
    for (node *each : nodes)
        check_and_destroy(source, each);
}

size_t rounds_of(const worker *self, size_t operations_each)
{
    return work_count(operations) / self->threads / operations_each + 1;
}

// Takes a few dozen objects, drops them all, and repeats.
struct request {
    template <class Source>
    static void body(worker *self)
    {
        Source &source = *static_cast<Source *>(self->shared);
        std::vector<node *> nodes(varied(request_nodes));
        size_t rounds = rounds_of(self, nodes.size());
        start_clock(self);
        for (size_t round = 0; round < rounds; round++) {
            fill(source, nodes);
            drain(source, nodes);
        }
        stop_clock(self, rounds * nodes.size(), 0);
    }
};

// Replaces random objects of a live set, a few at a time.
struct churn {
    template <class Source>
    static void body(worker *self)
    {
        constexpr size_t group = 4;
        Source &source = *static_cast<Source *>(self->shared);
        std::vector<node *> nodes(varied(churn_nodes));
        size_t rounds = rounds_of(self, group);
        uint64_t random = self->seed;
        fill(source, nodes);
        start_clock(self);
        for (size_t round = 0; round < rounds; round++) {
            node **chosen = &nodes[random_below(&random, nodes.size() - group)];
            for (size_t i = 0; i < group; i++)
                check_and_destroy(source, chosen[i]);
            for (size_t i = 0; i < group; i++)
                chosen[i] = escaped(source.construct(round));
        }
        stop_clock(self, rounds * group, 0);
        drain(source, nodes);
    }
};

template <class Workload, class Source>
void time_on(Source source)
{
    time_workers(thread_count(2), Workload::template body<Source>, &source);
}

template <class Workload>
void time_contender(std::string_view name)
{
    const std::size_t most = thread_count(2) * 2 * churn_nodes;
    if (name == "object_pool")
        time_on<Workload>(mtpool::object_pool<node>());
    else if (name == "bounded")
        time_on<Workload>(mtpool::object_pool<node>(0, most));
    else if (name == "reserved")
        time_on<Workload>(mtpool::object_pool<node>(most, most));
    else if (name == "allocator")
        time_on<Workload>(from_allocator<mtpool::allocator<node>>());
    else if (name == "mtpool_alloc")
        time_on<Workload>(from_mtpool_alloc());
    else if (name == "__pool_alloc")
        time_on<Workload>(from_allocator<__gnu_cxx::__pool_alloc<node>>());
    else if (name == "Boost.Pool")
        time_on<Workload>(from_allocator<boost::fast_pool_allocator<node>>());
    else if (name == "pmr")
        time_on<Workload>(from_pmr());
    else if (name == "unlocked" && options.threads == 1)
        time_on<Workload>(from_unlocked_boost());
    else
        fail("no such contender");
}

// An operation is a whole request. A pool drops its objects with itself.
template <bool Pooled>
void serve_requests(worker *self)
{
    std::vector<node *> nodes(varied(pool_nodes));
    size_t rounds = rounds_of(self, 4 * pool_nodes);
    start_clock(self);
    for (size_t round = 0; round < rounds; round++) {
        std::conditional_t<Pooled, mtpool::object_pool<node>, from_malloc> source;
        fill(source, nodes);
        if (!Pooled)
            drain(source, nodes);
    }
    stop_clock(self, rounds, 0);
}

} // namespace

void run_request(std::string_view contender)
{
    time_contender<request>(contender);
}

void run_churn(std::string_view contender)
{
    time_contender<churn>(contender);
}

void run_pool_per_request(std::string_view contender)
{
    auto *body = contender == "object_pool" ? serve_requests<true> : serve_requests<false>;
    time_workers(thread_count(2), body, nullptr);
}

// The contender is how many objects each pool holds.
void run_small_pools(std::string_view contender)
{
    std::vector<node *> nodes(std::stoul(std::string(contender)));
    double before = resident_mib();
    std::vector<mtpool::object_pool<node>> pools(varied(10000));
    for (auto &pool : pools)
        fill(pool, nodes);
    report("kib", (resident_mib() - before) * 1024 / static_cast<double>(pools.size()));
}
