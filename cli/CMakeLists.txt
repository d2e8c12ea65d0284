hone_library(cli
  SOURCES command.cc interruption.cc logging.cc output.cc quantities.cc server_flags.cc sudden_ends.cc
  PUBLIC hone_support
  PRIVATE hone_proto fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog)

add_executable(hone-agent agent_main.cc)
target_link_libraries(hone-agent PRIVATE hone_agent hone_cli)
add_dependencies(hone-agent hone-runner)
if(HONE_AGENT_ONLY)
  return()
endif()

file(GLOB commands CONFIGURE_DEPENDS commands/*.cc)
add_executable(hone ${commands} decoder_runs.cc flags.cc job_display.cc loaded_library.cc local_farm.cc main.cc
  manifest.cc model_request.cc output_file.cc output_folder.cc precision_display.cc table_flags.cc)
target_link_libraries(hone PRIVATE hone_cli hone_dashboard hone_emulator hone_gpu_emulator hone_local_runner
  hone_quantize hone_server fmt::fmt nlohmann_json::nlohmann_json)
add_dependencies(hone hone-agent)
