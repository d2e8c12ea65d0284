find_library(HONE_ONNX_PROTO onnx_proto REQUIRED)
add_library(hone_onnx_proto INTERFACE)
target_link_libraries(hone_onnx_proto INTERFACE "${HONE_ONNX_PROTO}" protobuf::libprotobuf)
target_compile_definitions(hone_onnx_proto INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_API=)

file(GLOB sources CONFIGURE_DEPENDS *.cc onnx/*.cc)
hone_library(import
  SOURCES ${sources}
  PUBLIC hone_graph
  PRIVATE hone_eval hone_onnx_proto fmt::fmt nlohmann_json::nlohmann_json)
