#include "helpers.hpp"

#include <mtpool.hpp>

#include <map>
#include <string>

namespace
{

std::string destroyed;

struct named {
    explicit named(char letter) : name(letter)
    {
        if (letter == '!')
            throw std::invalid_argument("no name");
    }
    ~named() { destroyed += name; }

    alignas(64) char name;
};

} // namespace

CASE(cxx_arena, destroys_what_it_has_made_newest_first)
{
    {
        mtpool::arena arena;
        CHECK(is_aligned(arena.make<const named>('a'), 64));
        mtpool::arena::mark mark = arena.save();
        arena.make<named>('b');
        CHECK(throws<std::invalid_argument>([&] { arena.make<named>('!'); }));
        arena.make<named>('c');
        arena.rewind(mark);
        CHECK(destroyed == "cb" && *arena.make<int>(7) == 7);
        arena.make<named>('d');
    }
    CHECK(destroyed == "cbda");
    CHECK_EQ(stats_now().live_bytes, 0);
}

CASE(cxx_arena, serves_containers)
{
    mtpool::arena arena;
    auto *words = arena.make<std::pmr::map<int, std::pmr::string>>(&arena);
    for (int i = 0; i < 10000; i++)
        (*words)[i].assign(static_cast<size_t>(i % 100), 'x');
    CHECK_EQ(words->at(9999).size(), 99);
    CHECK_LE(MIB, arena.bytes());
    CHECK(arena.is_equal(arena) && !arena.is_equal(*mtpool::memory_resource()));
    arena.reset();
    CHECK_LE(stats_now().live_bytes, 2 * KIB);
}

// At some limit the object fits, and its cleanup does not.
CASE(cxx_arena, throws_at_its_limit_and_destroys_all_that_it_constructed)
{
    struct counted {
        explicit counted(int *count) : live(count) { ++*live; }
        ~counted() { --*live; }
        int *live;
    };
    std::set_new_handler(std::abort);
    for (size_t limit = 1000; limit < 1200; limit += 8) {
        int live = 0;
        mtpool::arena arena(limit);
        CHECK(throws<std::bad_alloc>([&] {
            for (;;)
                arena.make<counted>(&live);
        }));
        arena.reset();
        CHECK(live == 0 && arena.make<int>());
    }
}
