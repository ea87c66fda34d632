// What the C++ cases need beside process/case.h.
#ifndef TESTS_CXX_HELPERS_HPP
#define TESTS_CXX_HELPERS_HPP

#include "../process/case.h"

inline size_t live_bytes()
{
    return stats_now().live_bytes;
}

// A case that must have freed all that it allocated, once its own objects are destroyed.
#define LEAKLESS_CASE(group, title)                                                                \
    static void body_of_##group##_##title();                                                       \
    CASE(group, title)                                                                             \
    {                                                                                              \
        size_t before = live_bytes();                                                              \
        body_of_##group##_##title();                                                               \
        CHECK_EQ(live_bytes(), before);                                                            \
    }                                                                                              \
    static void body_of_##group##_##title()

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

// Keeps the compiler from removing an allocation, or assuming anything of an address or a size.
template <class T>
T opaque(T value)
{
    __asm__ __volatile__("" : "+r"(value) : : "memory");
    return value;
}

#endif
