pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
hone_library(quantize
  SOURCES ${sources}
  PUBLIC hone_support
  PRIVATE hone_onnx_proto hone_passes hone_running_library fmt::fmt PkgConfig::ZIP)
