cmake_minimum_required(VERSION 3.16)
project(convcheck VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Conformance checker for ONNX Conv and ConvTranspose")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(CONVCHECK_WERROR "Treat compiler warnings as errors" OFF)
option(CONVCHECK_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2 -ftree-vectorize")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_definitions(_GNU_SOURCE CONVCHECK_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fno-math-errno -fno-trapping-math)
if(CONVCHECK_WERROR)
  add_compile_options(-Werror)
endif()
if(CONVCHECK_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -g -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()

# pip installs no system package, so say which are missing.
if(SKBUILD)
  execute_process(COMMAND bash -c "source scripts/setup.sh && list_missing \"\${BUILD_NEEDS[@]}\""
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE missing)
  if(missing)
    string(REPLACE "\n" " " missing "${missing}")
    message(FATAL_ERROR "convcheck needs these Debian packages, or your system's equivalents:\n"
                        "  apt-get install ${missing}")
  endif()
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET libprotobuf-c libcyaml yaml-0.1 jansson libzip)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|api)/[^/]*\\.c$")
add_library(convcheck_core STATIC ${library_sources})
target_include_directories(convcheck_core PUBLIC src)
target_link_libraries(convcheck_core PUBLIC PkgConfig::DEPENDENCIES Threads::Threads m)
include(cmake/Proto.cmake)
include(cmake/Kernels.cmake)
include(cmake/Fuzz.cmake)
set_source_files_properties(src/commands/option.c # its readers share a signature
                            PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)

file(GLOB program_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(convcheck ${program_sources})
target_link_libraries(convcheck PRIVATE convcheck_core)
target_compile_options(convcheck PRIVATE -Wno-unused-parameter) # option readers share a signature

# The program finds its data relative to itself, installed or not.
file(RELATIVE_PATH data_from_program ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_DATADIR}/convcheck)
target_compile_definitions(convcheck PRIVATE DATA_FROM_PROGRAM="${data_from_program}"
                                             DATA_IN_BUILD_TREE="convcheck-data")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/convcheck-data)
foreach(folder scripts/adapters testcases)
  get_filename_component(name ${folder} NAME)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/convcheck-data/${name}
       SYMBOLIC)
endforeach()

include(cmake/Library.cmake)
if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
  include(cmake/Tests.cmake)
endif()
