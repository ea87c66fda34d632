#include "helpers.hpp"

#include <mtpool.hpp>

#include <algorithm>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace
{

template <class T>
using pooled = mtpool::allocator<T>;
using entry = std::pair<const int, int>;

constexpr int elements = 3000;

int key_of(int value)
{
    return value;
}

int key_of(const entry &value)
{
    return value.first;
}

// Copies, moves and swaps a container of 0 to elements - 1, and frees it on another thread.
template <class Container, class Value>
void exercise(const std::vector<Value> &values)
{
    std::size_t before = live_bytes();
    Container original(values.begin(), values.end());
    CHECK(live_bytes() >= before + elements * sizeof(Value));

    Container copy = original;
    Container moved = std::move(copy);
    Container swapped;
    swapped.swap(moved);
    std::thread([&] { original = Container(); }).join();

    long sum = 0;
    for (const auto &value : swapped)
        sum += key_of(value);
    CHECK(sum == elements * (elements - 1L) / 2);
}

std::vector<int> numbers()
{
    std::vector<int> result(elements);
    int next = 0;
    for (int &number : result)
        number = next++;
    return result;
}

std::vector<entry> entries()
{
    std::vector<entry> result;
    for (int number : numbers())
        result.emplace_back(number, -number);
    return result;
}

template <std::size_t Alignment>
void check_alignment()
{
    struct alignas(Alignment) wide {
        char byte;
    };
    pooled<wide> allocator;
    for (std::size_t count = 0; count < 20; count++) {
        wide *first = allocator.allocate(count);
        wide *second = allocator.allocate(count);
        CHECK(first != second && is_aligned(first, Alignment) && is_aligned(second, Alignment));
        CHECK(mtpool_usable_size(first) >= count * Alignment);
        allocator.deallocate(first, count);
        allocator.deallocate(second, count);
    }
}

struct tree {
    std::vector<tree, pooled<tree>> children;
    std::list<tree, pooled<tree>> cousins;
};

using traits = std::allocator_traits<pooled<int>>;
static_assert(traits::is_always_equal::value, "");
static_assert(std::is_empty<pooled<int>>::value, "");
static_assert(std::is_same<traits::rebind_alloc<char>, pooled<char>>::value, "");
static_assert(pooled<void>() == pooled<struct never_defined>(), "");
static_assert(!(pooled<int>() != pooled<char>()), "");

} // namespace

LEAKLESS_CASE(allocator, serves_sequences)
{
    exercise<std::vector<int, pooled<int>>>(numbers());
    exercise<std::deque<int, pooled<int>>>(numbers());
    exercise<std::list<int, pooled<int>>>(numbers());
    exercise<std::forward_list<int, pooled<int>>>(numbers());
}

LEAKLESS_CASE(allocator, serves_trees)
{
    using less = std::less<int>;
    exercise<std::set<int, less, pooled<int>>>(numbers());
    exercise<std::multiset<int, less, pooled<int>>>(numbers());
    exercise<std::map<int, int, less, pooled<entry>>>(entries());
    exercise<std::multimap<int, int, less, pooled<entry>>>(entries());
}

LEAKLESS_CASE(allocator, serves_hash_tables)
{
    using hash = std::hash<int>;
    using equal = std::equal_to<int>;
    exercise<std::unordered_set<int, hash, equal, pooled<int>>>(numbers());
    exercise<std::unordered_multiset<int, hash, equal, pooled<int>>>(numbers());
    exercise<std::unordered_map<int, int, hash, equal, pooled<entry>>>(entries());
    exercise<std::unordered_multimap<int, int, hash, equal, pooled<entry>>>(entries());
}

LEAKLESS_CASE(allocator, serves_strings_bits_and_shared_pointers)
{
    std::basic_string<char, std::char_traits<char>, pooled<char>> text;
    std::vector<bool, pooled<bool>> bits;
    for (int i = 0; i < elements; i++) {
        text += "ab";
        bits.push_back(i % 2 != 0);
    }
    CHECK(std::count(text.begin(), text.end(), 'b') == elements);
    CHECK(std::count(bits.begin(), bits.end(), true) == elements / 2);

    std::size_t before = live_bytes();
    auto shared = std::allocate_shared<int>(pooled<void>(), 7);
    CHECK(*shared == 7 && live_bytes() > before);
}

LEAKLESS_CASE(allocator, honours_any_alignment)
{
    check_alignment<1>();
    check_alignment<16>();
    check_alignment<64>();
    check_alignment<256>();
    check_alignment<8192>();
}

LEAKLESS_CASE(allocator, takes_incomplete_types)
{
    tree root;
    root.children.resize(2);
    root.children[1].cousins.resize(3);
    CHECK(tree(root).children[1].cousins.size() == 3);
}

LEAKLESS_CASE(allocator, refuses_a_count_that_overflows)
{
    CHECK(throws<std::bad_array_new_length>(
        [] { opaque(pooled<long>().allocate(opaque(SIZE_MAX / sizeof(long) + 2))); }));
}

// The vector is made before the thread's cache is, and so may be destroyed after it.
LEAKLESS_CASE(allocator, serves_thread_local_objects)
{
    struct farewell {
        std::vector<int, pooled<int>> numbers;
        ~farewell() { numbers.assign(20, 1); } // NOLINT(bugprone-exception-escape)
    };
    for (int i = 0; i < 20; i++)
        std::thread([] {
            thread_local farewell local;
            local.numbers.push_back(1);
            CHECK(local.numbers.size() == 1);
        }).join();
}

#if MTPOOL_HAS_MEMORY_RESOURCE

LEAKLESS_CASE(resource, serves_containers)
{
    std::size_t before = live_bytes();
    std::pmr::map<int, std::pmr::string> names(mtpool::memory_resource());
    for (int number : numbers())
        names[number].assign(100, 'x');
    CHECK(live_bytes() > before + elements * 100);
    CHECK(names.rbegin()->second.get_allocator().resource() == mtpool::memory_resource());
    CHECK(*mtpool::memory_resource() != *std::pmr::new_delete_resource());
}

LEAKLESS_CASE(resource, honours_any_size_and_alignment)
{
    std::pmr::memory_resource *resource = mtpool::memory_resource();
    for (std::size_t alignment = 1; alignment <= 4096; alignment *= 2)
        for (std::size_t size = 0; size < 300; size++) {
            void *block = resource->allocate(size, alignment);
            CHECK(is_aligned(block, alignment) && mtpool_usable_size(block) >= size);
            resource->deallocate(block, size, alignment);
        }
}

// Constructed before the resource is, so destroyed after any static that the resource might be.
static const struct late_user {
    ~late_user() { CHECK(std::pmr::string(100, 'x', mtpool::memory_resource()).size() == 100); }
} late;

#endif
