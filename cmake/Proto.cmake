# Generates the protobuf-c code for proto/onnx_subset.proto.
find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  message(FATAL_ERROR "protoc-c was not found; Debian and Ubuntu have it in protobuf-c-compiler")
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx_subset.pb-c.c ${generated}/onnx_subset.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR}/proto --c_out=${generated} onnx_subset.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/onnx_subset.proto
  COMMENT "Generating the ONNX messages"
  VERBATIM)
add_custom_target(onnx_messages DEPENDS ${generated}/onnx_subset.pb-c.h)
add_dependencies(convcheck_core onnx_messages)
target_sources(convcheck_core PRIVATE ${generated}/onnx_subset.pb-c.c)
target_include_directories(convcheck_core SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
