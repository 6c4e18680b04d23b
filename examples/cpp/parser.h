#pragma once

#include <optional>
#include <string>
#include <vector>

namespace demo {

// One column for each key, holding the values of every record in turn.
template <typename T>
using Columns = std::vector<std::vector<T>>;

// Parses serialized Examples in which each key has `length` values of type T:
// float, int64_t or std::string. Gives nothing if a record is damaged or has another shape.
template <typename T>
std::optional<Columns<T>> ParseDense(const std::vector<std::string>& records,
                                     const std::vector<std::string>& keys, int length);

}  // namespace demo
