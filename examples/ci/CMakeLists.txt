# Checks a folder of models from CTest: cmake -DMODELS=/path/to/models
cmake_minimum_required(VERSION 3.16)
project(models NONE)

enable_testing()
find_program(CONVCHECK convcheck)
add_test(NAME models COMMAND ${CONVCHECK} check --quiet ${MODELS})
