find_package(LLD REQUIRED CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/lld")

# The runtime as one bitcode file for the baseline processor, so that its CPU check runs anywhere.
file(GLOB runtime_headers "${PROJECT_SOURCE_DIR}/runtime/*.h")
set(parts "")
foreach(name cpu pool session)
  add_custom_command(OUTPUT ${name}.bc
    COMMAND "${HONE_BITCODE_COMPILER}" --target=x86_64-unknown-linux-gnu -std=c11 -O2 -ffreestanding -fPIC
            -fno-ident -fno-stack-protector -emit-llvm -I. -c runtime/${name}.c
            -o "${CMAKE_CURRENT_BINARY_DIR}/${name}.bc"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS "${PROJECT_SOURCE_DIR}/runtime/${name}.c" ${runtime_headers})
  list(APPEND parts ${name}.bc)
endforeach()
add_custom_command(OUTPUT runtime_bitcode.cc
  COMMAND "${LLVM_TOOLS_BINARY_DIR}/llvm-link" ${parts} -o runtime.bc
  COMMAND "${CMAKE_COMMAND}" -DINPUT=runtime.bc -DOUTPUT=runtime_bitcode.cc -DFUNCTION=runtime_bitcode
          -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  DEPENDS ${parts} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")

hone_library(codegen
  SOURCES compile_unit.cc link.cc translate_expr.cc translate_function.cc unit.cc runtime_bitcode.cc
  PUBLIC hone_loop
  PRIVATE lldELF lldCommon LLVM)
target_include_directories(hone_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
