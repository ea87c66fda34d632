// A program written to the C++ manual of version 0.1: every class and member, held to what that
// manual promised. It is frozen. If it fails, mend the library and leave this file alone.
#include <mtpool.hpp>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <memory_resource>
#include <string>

#define EXPECT(claim) ((claim) ? void() : broken(__LINE__, #claim))

namespace
{

[[noreturn]] void broken(int line, const char *claim)
{
    std::fprintf(stderr, "line %d: not so: %s\n", line, claim);
    std::_Exit(1);
}

template <class Error, class Action>
bool throws(Action action)
{
    try {
        action();
    } catch (const Error &) {
        return true;
    }
    return false;
}

void containers()
{
    std::list<int, mtpool::allocator<int>> numbers{1, 2, 3};
    EXPECT(mtpool_owns(&numbers.back()));
    EXPECT(numbers.get_allocator() == mtpool::allocator<char>());
    EXPECT(mtpool_owns(std::allocate_shared<int>(mtpool::allocator<int>(), 7).get()));

    std::pmr::map<int, std::pmr::string> names(mtpool::memory_resource());
    names[1].assign(50, 'x');
    EXPECT(mtpool_owns(names[1].data()));
}

int open_sessions;

struct session {
    explicit session(int from) : socket(from)
    {
        if (from < 0)
            throw std::runtime_error("no socket");
        open_sessions++;
    }
    ~session() { open_sessions--; }

    int socket;
};

void object_pools()
{
    mtpool::object_pool<session> sessions(1, 3);
    EXPECT(throws<std::runtime_error>([&] { sessions.construct(-1); }));
    session *first = sessions.construct(1);
    mtpool::object_pool<session>::unique_ptr second = sessions.make(2);
    EXPECT(sessions.try_construct(3)->socket == 3 && sessions.count() == 3);
    EXPECT(throws<std::bad_alloc>([&] { sessions.construct(4); }));
    EXPECT(!sessions.try_construct(4) && errno == EAGAIN);
    sessions.destroy(first);
    sessions.destroy(nullptr);

    mtpool::object_pool<session> moved(std::move(sessions));
    second.reset();
    EXPECT(open_sessions == 1 && moved.count() == 1);
    moved.reset();
    EXPECT(open_sessions == 0);

    mtpool::object_pool<session>().construct(5);
    mtpool::object_pool<session>(10).construct(6);
    EXPECT(open_sessions == 0);
    EXPECT(throws<std::invalid_argument>([] { mtpool::object_pool<session> refused(2, 1); }));
}

struct message : mtpool::small_object {
    virtual ~message() = default;
};

struct alignas(64) wide_message : message {
};

void base_class()
{
    static_assert(sizeof(message) == sizeof(void *));
    message *made[] = {new message, new (std::nothrow) message, new wide_message};
    EXPECT(reinterpret_cast<std::uintptr_t>(made[2]) % 64 == 0);
    for (message *each : made) {
        EXPECT(mtpool_owns(each));
        delete each;
    }
    delete[] new message[3];
    alignas(message) unsigned char place[sizeof(message)];
    (new (place) message)->~message();
}

std::string handlers;

void running_out()
{
    mtpool::allocator<char> allocator;
    char *held = allocator.allocate(600000);
    mtpool_set_option(MTPOOL_OPT_LIMIT, 1000000);
    mtpool_set_oom_handler([](std::size_t) {
        handlers += 'm';
        return false;
    });
    std::set_new_handler([] {
        handlers += 'n';
        std::set_new_handler(nullptr);
    });
    EXPECT(
        throws<std::bad_alloc>([&] { allocator.deallocate(allocator.allocate(600000), 600000); }));
    EXPECT(handlers == "mnm");
    allocator.deallocate(held, 600000);
}

} // namespace

int main() // NOLINT(bugprone-exception-escape): that fails the test too
{
    mtpool_set_option(MTPOOL_OPT_FORCE_MALLOC, 0);
    containers();
    object_pools();
    base_class();
    running_out();
    mtpool_stats stats;
    mtpool_get_stats(&stats);
    EXPECT(stats.live_bytes == 0);
}
