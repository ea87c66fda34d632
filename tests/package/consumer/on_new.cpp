// A user's C++ program that names nothing of mtpool. With -DREPLACE_NEW it has a plain new of its
// own.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

#ifdef REPLACE_NEW
void *operator new(size_t size)
{
    void *block = malloc(size);
    return block ? block : throw std::bad_alloc();
}

void operator delete(void *block) noexcept
{
    free(block);
}
#endif

int main(int argc, char **)
{
    static auto *numbers = new std::vector<int>(100000);
    std::stable_sort(numbers->begin(), numbers->end()); // takes a buffer with nothrow new
    size_t too_much = SIZE_MAX / 4 + static_cast<size_t>(argc);
    void *volatile block = operator new(too_much, std::nothrow);
    try {
        block = block ? block : operator new(too_much);
    } catch (const std::bad_alloc &) {
        return 0;
    }
    operator delete(block);
    return 1;
}
