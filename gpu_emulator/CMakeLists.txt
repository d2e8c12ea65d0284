hone_library(gpu_emulator
  SOURCES block.cc conversions.cc decoder.cc driver.cc floats.cc integers.cc memory.cc memory_instructions.cc
    module.cc syntax.cc warp_instructions.cc
  PUBLIC hone_support)
# Its loops over a warp's lanes must become vectors.
target_compile_options(hone_gpu_emulator PRIVATE -O2)
