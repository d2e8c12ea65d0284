add_library(hone_stand_in_cuda SHARED calls.cc machine.cc)
target_link_libraries(hone_stand_in_cuda PRIVATE hone_gpu_emulator)
target_include_directories(hone_stand_in_cuda PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_options(hone_stand_in_cuda PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(hone_stand_in_cuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test_bin/cuda")
