hone_library(test_kit
  SOURCES compiled.cc lowered.cc net.cc tensors.cc
  PUBLIC hone_emulator hone_eval hone_local_runner hone_passes hone_precision hone_quantize hone_running_library
  GTest::gmock ${CMAKE_DL_LIBS})
add_dependencies(hone_test_kit hone-runner hone_stand_in_cuda)
