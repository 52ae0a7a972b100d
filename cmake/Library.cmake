# The public library, shared and static. Each shows the names of convcheck.h and no others.
file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.c)
add_library(convcheck_api OBJECT ${api_sources})
target_link_libraries(convcheck_api PUBLIC convcheck_core)

add_library(convcheck_shared SHARED)
target_link_libraries(convcheck_shared PRIVATE convcheck_api)
target_link_options(convcheck_shared PRIVATE
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
set_target_properties(convcheck_shared PROPERTIES OUTPUT_NAME convcheck EXPORT_NAME convcheck)
if(SKBUILD) # a wheel holds no links, so its library has one name
  return()
endif()
set_target_properties(convcheck_shared PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})

# One object, so that the inner names can be made local, and clash with none of a user's.
add_custom_command(
  OUTPUT whole_library.o
  COMMAND ${CMAKE_LINKER} -r -o whole_library.o $<TARGET_OBJECTS:convcheck_api>
          $<TARGET_FILE:convcheck_core>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=convcheck_* whole_library.o
  DEPENDS convcheck_api $<TARGET_OBJECTS:convcheck_api> convcheck_core
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(convcheck_static STATIC whole_library.o)
set(static_needs ${DEPENDENCIES_LIBRARIES} pthread m)
target_link_libraries(convcheck_static INTERFACE ${static_needs})
set_target_properties(convcheck_static PROPERTIES OUTPUT_NAME convcheck EXPORT_NAME static
                      LINKER_LANGUAGE C)
