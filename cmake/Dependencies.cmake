# The libraries that several folders use. A library that one folder uses is found there.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Protobuf MODULE REQUIRED)

# From version 22, protobuf's headers call Abseil, of which CMake's module knows nothing.
pkg_check_modules(PROTOBUF REQUIRED protobuf)
target_link_libraries(protobuf::libprotobuf INTERFACE ${PROTOBUF_LINK_LIBRARIES})

# clang 22 refuses fmt 10's compile-time check of a string in spdlog's headers. Debian 13 has that pair.
if(fmt_VERSION_MAJOR EQUAL 10)
  target_compile_definitions(spdlog::spdlog INTERFACE FMT_CONSTEVAL=)
endif()

# The runtime's bitcode must come from the clang that matches the linked LLVM.
set(llvm_programs /usr/lib/llvm-${HONE_LLVM}/bin)
if(NOT HONE_AGENT_ONLY)
  find_package(LLVM ${HONE_LLVM}.1 REQUIRED CONFIG HINTS /usr/lib/llvm-${HONE_LLVM}/lib/cmake/llvm)
  set(llvm_programs "${LLVM_TOOLS_BINARY_DIR}")
  # Debian's is a link that only llvm-dev has. Found through it, the library would be in no package's dependencies.
  get_target_property(llvm_library LLVM LOCATION)
  get_target_property(llvm_configuration LLVM IMPORTED_CONFIGURATIONS)
  file(REAL_PATH "${llvm_library}" llvm_library)
  set_property(TARGET LLVM PROPERTY IMPORTED_LOCATION_${llvm_configuration} "${llvm_library}")
endif()
find_program(HONE_BITCODE_COMPILER clang HINTS "${llvm_programs}" NO_DEFAULT_PATH REQUIRED)
find_program(HONE_DEVICE_LINKER ld.lld HINTS "${llvm_programs}" NO_DEFAULT_PATH REQUIRED)

if(HONE_TESTS)
  find_package(GTest REQUIRED)
  include(GoogleTest)
  enable_testing()
endif()
