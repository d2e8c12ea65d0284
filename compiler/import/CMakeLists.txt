find_library(HONE_ONNX_PROTO onnx_proto REQUIRED)
add_library(hone_onnx_proto INTERFACE)
target_link_libraries(hone_onnx_proto INTERFACE "${HONE_ONNX_PROTO}" protobuf::libprotobuf)
target_compile_definitions(hone_onnx_proto INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_API=)

find_program(HONE_FLATC flatc REQUIRED)
set(schema_folder "${PROJECT_BINARY_DIR}/generated/compiler/import/tflite")
add_custom_command(OUTPUT "${schema_folder}/schema_generated.h"
  COMMAND "${HONE_FLATC}" --cpp --scoped-enums -o "${schema_folder}" "${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs"
  DEPENDS tflite/schema.fbs)

file(GLOB sources CONFIGURE_DEPENDS *.cc onnx/*.cc tflite/*.cc)
hone_library(import
  SOURCES ${sources} "${schema_folder}/schema_generated.h"
  PUBLIC hone_graph
  PRIVATE hone_eval hone_onnx_proto fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(hone_import SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/generated")
hone_embed(hone_import onnx_schemas "${CMAKE_CURRENT_SOURCE_DIR}/onnx/schemas.txt")
