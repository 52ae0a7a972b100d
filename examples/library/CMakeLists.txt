cmake_minimum_required(VERSION 3.16)
project(test_my_conv C)

find_package(convcheck 0.1 REQUIRED)
add_executable(test_my_conv test_my_conv.c)
target_link_libraries(test_my_conv PRIVATE convcheck::convcheck)
