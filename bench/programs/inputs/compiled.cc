// Input for the compiler.
#include <map>
#include <vector>

std::size_t distinct(const std::vector<int> &values)
{
    std::map<int, std::vector<int>> groups;
    for (int value : values)
        groups[value % 10].push_back(value);
    return groups.size();
}
