cmake_minimum_required(VERSION 3.17)
project(parse_example CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(benchmark REQUIRED)
find_package(Protobuf REQUIRED)

protobuf_generate_cpp(PROTO_SOURCES PROTO_HEADERS example.proto)
add_library(parser parser.cc ${PROTO_SOURCES})
target_include_directories(parser PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(parser PUBLIC protobuf::libprotobuf)

add_executable(parse_benchmark parse_benchmark.cc)
target_link_libraries(parse_benchmark PRIVATE parser benchmark::benchmark_main)
