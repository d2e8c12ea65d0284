find_package(LLD REQUIRED CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/lld")

# The runtime as one bitcode file for the baseline processor, so that its CPU check runs anywhere.
file(GLOB runtime_headers "${PROJECT_SOURCE_DIR}/runtime/*.h")
set(parts "")
foreach(name arena cpu pool session)
  add_custom_command(OUTPUT ${name}.bc
    COMMAND "${HONE_BITCODE_COMPILER}" --target=x86_64-unknown-linux-gnu -std=c11 -O2 -ffreestanding -fPIC
            -fno-ident -fno-stack-protector -emit-llvm -I. -c runtime/${name}.c
            -o "${CMAKE_CURRENT_BINARY_DIR}/${name}.bc"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS "${PROJECT_SOURCE_DIR}/runtime/${name}.c" ${runtime_headers})
  list(APPEND parts ${name}.bc)
endforeach()
add_custom_command(OUTPUT runtime.bc
  COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-link" ${parts} -o runtime.bc
  DEPENDS ${parts})

hone_library(codegen
  SOURCES compile_unit.cc instructions.cc link.cc translate_expr.cc translate_function.cc unit.cc
  PUBLIC hone_loop
  PRIVATE lldELF lldCommon LLVM)
target_include_directories(hone_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
hone_embed(hone_codegen runtime_bitcode "${CMAKE_CURRENT_BINARY_DIR}/runtime.bc")
