#include "parser.h"

#include <cstdint>
#include <type_traits>

#include "example.pb.h"

namespace demo {
namespace {

template <typename T>
const auto& Values(const Feature& feature) {
  if constexpr (std::is_same_v<T, float>) {
    return feature.float_list().value();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return feature.int64_list().value();
  } else {
    return feature.bytes_list().value();
  }
}

}  // namespace

template <typename T>
std::optional<Columns<T>> ParseDense(const std::vector<std::string>& records,
                                     const std::vector<std::string>& keys, int length) {
  Columns<T> columns(keys.size());
  for (auto& column : columns) column.reserve(records.size() * length);
  Example example;
  for (const std::string& record : records) {
    if (!example.ParseFromString(record)) return std::nullopt;
    const auto& features = example.features().feature();
    for (size_t k = 0; k < keys.size(); ++k) {
      const auto found = features.find(keys[k]);
      if (found == features.end()) return std::nullopt;
      const auto& values = Values<T>(found->second);
      if (values.size() != length) return std::nullopt;
      columns[k].insert(columns[k].end(), values.begin(), values.end());
    }
  }
  return columns;
}

using Strings = std::vector<std::string>;
template std::optional<Columns<float>> ParseDense(const Strings&, const Strings&, int);
template std::optional<Columns<int64_t>> ParseDense(const Strings&, const Strings&, int);
template std::optional<Columns<std::string>> ParseDense(const Strings&, const Strings&, int);

}  // namespace demo
