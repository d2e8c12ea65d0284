# Debian describes it only to pkg-config, and conda-forge only to CMake.
find_package(httplib CONFIG QUIET)
if(NOT httplib_FOUND)
  pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::HTTPLIB)
endif()
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_library(HONE_GRPC_REFLECTION grpc++_reflection REQUIRED)

# What the server and a local `hone build` decide alike.
file(GLOB planning CONFIGURE_DEPENDS planning/*.cc)
hone_library(planning SOURCES ${planning} PUBLIC hone_db hone_plan hone_space hone_support
  PRIVATE nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *.cc builders/*.cc client/*.cc compiling/*.cc devices/*.cc jobs/*.cc services/*.cc)
hone_library(server
  SOURCES ${sources}
  PUBLIC hone_planning hone_proto hone_library
  PRIVATE fmt::fmt hone_dashboard hone_quantize hone_sandbox hone_tuner spdlog::spdlog OpenSSL::SSL httplib::httplib PkgConfig::PROMETHEUS "${HONE_GRPC_REFLECTION}")
