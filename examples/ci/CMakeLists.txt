# Checks the folder models/ from CTest, or another with cmake -DMODELS=/path/to/models
cmake_minimum_required(VERSION 3.16)
project(models NONE)

enable_testing()
find_program(CONVCHECK convcheck)
set(MODELS models CACHE STRING "The folder to check")
add_test(NAME models COMMAND ${CONVCHECK} check ${MODELS} --require-outputs --quiet
         WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
