# One program for each tests/**/test_*.c. Only the target `tests` builds them, so that the command
# itself needs neither cmocka nor test data.
enable_testing()
add_custom_target(tests)
add_dependencies(tests convcheck)

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
add_library(test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
target_include_directories(test_support PUBLIC tests)
target_link_libraries(test_support PUBLIC convcheck_core cmocka)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               BINARY_DIR="${PROJECT_BINARY_DIR}"
                                               CONVCHECK_PROGRAM="${PROJECT_BINARY_DIR}/convcheck")

# A conv kernel with the bugs of optimised code.
file(GLOB kernel_sources CONFIGURE_DEPENDS tests/kernel/*.c)
add_library(faulty_kernel STATIC EXCLUDE_FROM_ALL ${kernel_sources})
target_include_directories(faulty_kernel PUBLIC tests)
target_link_libraries(faulty_kernel PUBLIC convcheck_core)
target_link_libraries(test_support PUBLIC faulty_kernel)

# A runtime whose faults are switched on by its arguments.
file(GLOB adapter_sources CONFIGURE_DEPENDS tests/adapter/*.c)
add_executable(mock_adapter EXCLUDE_FROM_ALL ${adapter_sources})
target_link_libraries(mock_adapter PRIVATE faulty_kernel)
target_compile_definitions(test_support PUBLIC MOCK_ADAPTER="${PROJECT_BINARY_DIR}/mock_adapter")
add_dependencies(test_support mock_adapter)

add_subdirectory(examples/adapter example_adapter EXCLUDE_FROM_ALL)
target_compile_definitions(test_support PUBLIC EXAMPLE_ADAPTER="$<TARGET_FILE:example_adapter>")
add_dependencies(test_support example_adapter)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/test_*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  add_dependencies(tests ${name})
  if(source MATCHES "/tests/cli/")
    add_dependencies(${name} convcheck)
  elseif(name STREQUAL "test_convcheck")
    target_link_libraries(${name} PRIVATE convcheck_shared)
  elseif(name STREQUAL "test_allocation_failures")
    foreach(function malloc calloc realloc aligned_alloc posix_memalign)
      target_link_options(${name} PRIVATE LINKER:--wrap=${function})
    endforeach()
  endif()
endforeach()
