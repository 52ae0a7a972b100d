# libFuzzer targets, one for each tests/fuzz/fuzz_*.c. scripts/fuzz builds and runs them.
option(CONVCHECK_FUZZ "Build the fuzzers; needs clang and CONVCHECK_SANITIZE" OFF)
if(NOT CONVCHECK_FUZZ)
  return()
endif()

target_compile_options(convcheck_core PRIVATE -fsanitize=fuzzer-no-link)
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source} tests/fuzz/harness.c)
  target_link_libraries(${name} PRIVATE convcheck_core)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
