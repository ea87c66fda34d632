// An operation is one element, inserted and erased.
#include "cxx.hpp"

#include <list>
#include <map>
#include <mtpool.hpp>
#include <unordered_map>

namespace
{

using entry = std::pair<const uint64_t, uint64_t>;

template <template <class> class Allocator>
using map = std::map<uint64_t, uint64_t, std::less<>, Allocator<entry>>;

template <template <class> class Allocator>
using unordered_map =
    std::unordered_map<uint64_t, uint64_t, std::hash<uint64_t>, std::equal_to<>, Allocator<entry>>;

template <template <class> class Allocator>
using list = std::list<entry, Allocator<entry>>;

template <class Map>
void add(Map &container, uint64_t key, uint64_t value)
{
    container.emplace(key, value);
}

template <class Allocator>
void add(std::list<entry, Allocator> &container, uint64_t key, uint64_t value)
{
    container.emplace_back(key, value);
}

// Fills a container, erases a random half, fills it up again, and walks it; at sizes from a few
// elements to some thousands.
template <class Container, size_t Elements>
void build_and_drop(worker *self)
{
    uint64_t random = self->seed;
    uint64_t checksum = 0;
    size_t inserted = 0;
    size_t wanted = work_count(Elements);
    size_t smallest = varied(8);
    start_clock(self);
    while (inserted < wanted) {
        Container container;
        size_t size = smallest << random_below(&random, 10);
        auto fill = [&] {
            for (size_t i = container.size(); i < size; i++)
                add(container, random_below(&random, UINT32_MAX), inserted++);
        };
        fill();
        for (auto each = container.begin(); each != container.end();)
            each = each->first % 2 ? container.erase(each) : std::next(each);
        fill();
        for (const entry &each : container)
            checksum += each.second;
    }
    stop_clock(self, inserted, checksum);
}

template <template <template <class> class> class Container, size_t Elements>
void time_contender(std::string_view name)
{
    auto *body = name == "allocator" ? build_and_drop<Container<mtpool::allocator>, Elements>
                                     : build_and_drop<Container<std::allocator>, Elements>;
    time_workers(thread_count(2), body, nullptr);
}

} // namespace

void run_map(std::string_view contender)
{
    time_contender<map, 500'000>(contender);
}

void run_list(std::string_view contender)
{
    time_contender<list, 2'000'000>(contender);
}

void run_unordered_map(std::string_view contender)
{
    time_contender<unordered_map, 1'000'000>(contender);
}
