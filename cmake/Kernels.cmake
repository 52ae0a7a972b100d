# Only these files may use wider instructions; the program chooses among them when it runs.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set_source_files_properties(src/conv/fast/kernels_avx2.c src/conv/fast/kernels_avx2_float.c
                              PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(src/conv/fast/kernels_avx512.c src/conv/fast/kernels_avx512_float.c
                              PROPERTIES COMPILE_OPTIONS "-mavx512f;-mfma")
endif()

# For scripts/bench. Its peak loop needs multiplications and additions fused.
add_executable(time_conv EXCLUDE_FROM_ALL scripts/benchmark/time_conv.c)
target_compile_options(time_conv PRIVATE -ffp-contract=fast)
target_link_libraries(time_conv PRIVATE convcheck_core)
