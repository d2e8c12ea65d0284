pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)
find_program(HONE_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
set(sources "")
foreach(name types agents builders tuning worker health)
  set(outputs "${generated}/proto/${name}.pb.cc")
  set(flags "--cpp_out=${generated}")
  if(name MATCHES "agents|builders|tuning")
    list(APPEND outputs "${generated}/proto/${name}.grpc.pb.cc")
    list(APPEND flags "--grpc_out=${generated}" "--plugin=protoc-gen-grpc=${HONE_GRPC_PLUGIN}")
  endif()
  add_custom_command(OUTPUT ${outputs}
    COMMAND protobuf::protoc -I. ${flags} proto/${name}.proto
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS ${name}.proto types.proto)
  list(APPEND sources ${outputs})
endforeach()
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-w;-O0")

hone_library(proto
  SOURCES ${sources} address.cc certificates.cc channel.cc conversions.cc dialling.cc file_chunks.cc
  PUBLIC hone_support protobuf::libprotobuf PkgConfig::GRPC
  PRIVATE OpenSSL::Crypto spdlog::spdlog)
target_include_directories(hone_proto SYSTEM PUBLIC "${generated}")
