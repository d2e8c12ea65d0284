hone_library(library
  SOURCES arena.cc block_table.cc compilation.cc kernel_table.cc manifest.cc model_unit.cc package.cc packer.cc ptxas.cc
    self_test.cc tied_weights.cc trial_objects.cc weights.cc
  PUBLIC hone_import hone_space hone_tasks
  PRIVATE hone_codegen hone_passes hone_precision hone_schedules fmt::fmt nlohmann_json::nlohmann_json)
hone_calls_generated_code(hone_library)

# Apart, so that the compiler does not link the GPU emulator.
hone_library(running_library SOURCES running_library.cc PUBLIC hone_library PRIVATE hone_gpu_emulator)
hone_calls_generated_code(hone_running_library)

set(templates "${CMAKE_CURRENT_SOURCE_DIR}/templates")
hone_embed(hone_library cmake_template "${templates}/config.cmake.in")
hone_embed(hone_library gpu_template "${templates}/gpu.h.in")
hone_embed(hone_library header_template "${templates}/header.h.in")
hone_embed(hone_library pkg_config_template "${templates}/package.pc.in")
hone_embed(hone_library python_binding "${PROJECT_SOURCE_DIR}/python/hone/_library.py")
hone_embed(hone_library python_template "${templates}/wrapper.py.in")
