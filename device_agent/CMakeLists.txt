hone_library(local_runner SOURCES drift.cc local_runner.cc PUBLIC hone_runner_protocol)
hone_library(agent
  SOURCES agent.cc local_device.cc shift.cc
  PUBLIC hone_proto hone_support
  PRIVATE hone_local_runner spdlog::spdlog)
