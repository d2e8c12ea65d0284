pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
hone_library(quantize
  SOURCES ${sources}
  PUBLIC hone_import hone_plan
  PRIVATE hone_onnx_proto hone_passes hone_precision hone_running_library fmt::fmt PkgConfig::ZIP)
# Every activation of every sample passes through these loops.
set_property(SOURCE damage.cc encodings.cc PROPERTY COMPILE_OPTIONS -O2)
