find_package(LLD REQUIRED CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/lld")

hone_library(codegen
  SOURCES arm64.cc compile_unit.cc cuda.cc fatal_errors.cc hexagon.cc hexagon_memory.cc instructions.cc link.cc
    translate_expr.cc translate_function.cc translate_index.cc translate_memory.cc unit.cc x86.cc
  PUBLIC hone_loop
  PRIVATE fmt::fmt lldELF lldCommon LLVM)
target_include_directories(hone_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

# Each runtime is one bitcode file for the baseline processor, so that its CPU check runs anywhere.
function(embed_runtime name platform)
  list(TRANSFORM ARGN REPLACE "(.+)" "runtime/\\1.c" OUTPUT_VARIABLE sources)
  hone_device_objects(parts ${name} ${platform} SOURCES ${sources} FLAGS -emit-llvm)
  add_custom_command(OUTPUT ${name}.bc
    COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-link" ${parts} -o ${name}.bc
    DEPENDS ${parts})
  hone_embed(hone_codegen ${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}.bc")
endfunction()

set(session arena cpu model packed_weights pool session)
embed_runtime(x86_runtime x86_64 ${session})
embed_runtime(arm64_runtime arm64 ${session})
embed_runtime(android_runtime android ${session} android/affinity cores)
embed_runtime(hexagon_runtime hexagon ${session} hexagon/power hexagon/skeleton)
set(cuda_session cpu model cuda/driver cuda/kernel cuda/ports cuda/resident cuda/session)
embed_runtime(x86_cuda_runtime x86_64 ${cuda_session})
embed_runtime(arm64_cuda_runtime arm64 ${cuda_session})
embed_runtime(stub_runtime android cpu model arm64/dsp arm64/stub)

hone_device_objects(builtins builtins hexagon SOURCES ${HONE_HEXAGON_BUILTINS}
  FLAGS -ffunction-sections -fvisibility=hidden)
hone_device_link(builtins.o OBJECTS ${builtins} FLAGS -r)
hone_embed(hone_codegen hexagon_builtins "${CMAKE_CURRENT_BINARY_DIR}/builtins.o")
