# The native build, for hone's own programs. compiler/codegen compiles the same files to bitcode for libraries.
hone_library(runtime SOURCES arena.c cores.c cpu.c cuda/driver.c cuda/kernel.c pool.c
  PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(hone_runtime PRIVATE -ffreestanding)
hone_calls_generated_code(hone_runtime)

# Never linked: it puts these under the compiler's warnings and the linter.
add_library(hone_session OBJECT cuda/ports.c cuda/resident.c cuda/session.c model.c packed_weights.c session.c)
target_link_libraries(hone_session PRIVATE hone_runtime)
target_compile_options(hone_session PRIVATE -ffreestanding)
