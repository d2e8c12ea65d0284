# Language levels, warnings and the compiler cache.

option(HONE_TESTS "Build the tests" ON)
option(HONE_AGENT_ONLY "Build only the agent and its runner, which need no LLVM" OFF)
set(HONE_LLVM 22 CACHE STRING "The major version of LLVM: 22 or 19")
set(HONE_SANITIZERS "" CACHE STRING "What to give -fsanitize, such as address,undefined")
option(HONE_FUZZ "Instrument everything for libFuzzer" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# hone's own speed lies in the code that it generates, so the quicker build wins over -O3.
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# Contraction is off so that folded constants are the same bits on every host.
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers -ffp-contract=off)

# The loader would look for each of LLVM's symbols in fifty of gRPC's small libraries first, for a third of the start.
add_link_options(-Wl,--as-needed)

if(HONE_SANITIZERS)
  add_compile_options(-fsanitize=${HONE_SANITIZERS} -fno-sanitize-recover=all -gline-tables-only)
  add_link_options(-fsanitize=${HONE_SANITIZERS})
endif()
if(HONE_SANITIZERS MATCHES thread)
  add_link_options("-Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/hide_templates.map")
endif()
if(HONE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_program(HONE_CCACHE ccache)
if(HONE_CCACHE)
  # With base_dir, checkouts in different folders share their results.
  foreach(language C CXX)
    set(CMAKE_${language}_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${HONE_CCACHE}")
  endforeach()
endif()
