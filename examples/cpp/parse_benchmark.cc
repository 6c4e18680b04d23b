// The dense cases of the ParseExample matrix. The arguments are the batch size, the number of
// keys, and the number of values of each key.
#include <benchmark/benchmark.h>

#include <cstdint>

#include "example.pb.h"
#include "parser.h"

namespace {

void Add(demo::Feature& feature, float value) { feature.mutable_float_list()->add_value(value); }
void Add(demo::Feature& feature, int64_t value) { feature.mutable_int64_list()->add_value(value); }
void Add(demo::Feature& feature, const std::string& value) {
  feature.mutable_bytes_list()->add_value(value);
}

template <typename T>
void Parse(benchmark::State& state, const T& filler) {
  const int64_t batch = state.range(0), key_count = state.range(1), length = state.range(2);
  demo::Example example;
  std::vector<std::string> keys;
  for (int k = 0; k < key_count; ++k) {
    keys.push_back("feature_" + std::to_string(k));
    demo::Feature& feature = (*example.mutable_features()->mutable_feature())[keys.back()];
    for (int i = 0; i < length; ++i) Add(feature, filler);
  }
  const std::vector<std::string> records(batch, example.SerializeAsString());

  const demo::Columns<T> expected(key_count, std::vector<T>(batch * length, filler));
  if (demo::ParseDense<T>(records, keys, length) != expected) {
    state.SkipWithError("the parser gave the wrong values");
    return;
  }
  for (auto _ : state) {
    auto columns = demo::ParseDense<T>(records, keys, length);
    benchmark::DoNotOptimize(columns);
  }
  state.SetItemsProcessed(state.iterations() * batch * key_count * length);
  state.SetBytesProcessed(state.iterations() * batch * records[0].size());
}

void BM_ParseExample_DenseFloat(benchmark::State& state) { Parse(state, 1.729f); }
void BM_ParseExample_DenseInt64(benchmark::State& state) { Parse(state, int64_t{1729}); }
void BM_ParseExample_DenseString(benchmark::State& state) {
  Parse(state, std::string("abcd1234abcd1234abcd1234abcd1234!"));
}

BENCHMARK(BM_ParseExample_DenseFloat)->ArgsProduct({{1, 128}, {10, 100}, {1}})->Args({1, 1, 1000000});
BENCHMARK(BM_ParseExample_DenseInt64)->ArgsProduct({{1, 128}, {10, 100}, {1}})->Args({1, 1, 1000000});
BENCHMARK(BM_ParseExample_DenseString)->ArgsProduct({{1, 128}, {10, 100}, {1}});

}  // namespace
