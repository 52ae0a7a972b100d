# `cmake --install` and CPack. Nothing installed holds an absolute path, so a tree can be moved.
include(CMakePackageConfigHelpers)
set(data ${CMAKE_INSTALL_DATADIR}/convcheck)
set(cmake_package ${CMAKE_INSTALL_LIBDIR}/cmake/convcheck)

install(TARGETS convcheck)
install(DIRECTORY scripts/adapters testcases schemas DESTINATION ${data}
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The program prints its own manual page and completion, so a cross build has neither.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT convcheck.1 convcheck.bash DEPENDS convcheck
                     COMMAND convcheck help manual > convcheck.1
                     COMMAND convcheck help completion > convcheck.bash)
  add_custom_target(manual ALL DEPENDS convcheck.1 convcheck.bash)
  install(FILES ${PROJECT_BINARY_DIR}/convcheck.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${PROJECT_BINARY_DIR}/convcheck.bash RENAME convcheck
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

install(TARGETS convcheck_shared convcheck_static EXPORT convcheck
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES src/convcheck.h TYPE INCLUDE)
install(EXPORT convcheck NAMESPACE convcheck:: FILE convcheckConfig.cmake
        DESTINATION ${cmake_package})
write_basic_package_version_file(convcheckConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/convcheckConfigVersion.cmake DESTINATION ${cmake_package})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_needs " -l" private_libraries)
configure_file(cmake/convcheck.pc.in convcheck.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/convcheck.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The convcheck project")
set(CPACK_PACKAGE_DESCRIPTION "convcheck evaluates an ONNX model with its own float64 reference,
compares with stored outputs, and names the node and the convention behind a mismatch.")
set(CPACK_PACKAGE_FILE_NAME convcheck-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS python3)
include(CPack)
