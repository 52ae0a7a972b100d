cmake_minimum_required(VERSION 3.16)
project(example_adapter C)

add_executable(example_adapter adapter.c protobuf.c runtime.c)
target_link_libraries(example_adapter PRIVATE jansson)
