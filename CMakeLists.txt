cmake_minimum_required(VERSION 3.25)
if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()
project(hone VERSION 0.2.0 LANGUAGES C CXX)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Devices.cmake)
include(cmake/Targets.cmake)

if(HONE_AGENT_ONLY)
  hone_folders(runtime support proto device_agent/probe device_agent/runner device_agent cli)
  include(cmake/Install.cmake)
  return()
endif()

# Each folder is a library, listed after those that it may use.
hone_folders(
  runtime
  support
  gpu_emulator
  compiler/expr
  compiler/graph
  compiler/eval
  compiler/import
  compiler/passes
  compiler/plan
  compiler/precision
  compiler/tasks
  compiler/loop
  compiler/schedules
  compiler/codegen
  compiler/library
  compiler/quantize
  tuner
  db
  proto
  dashboard
  device_agent/probe
  device_agent/runner
  device_agent
  rpc_server
  cli
  python)

include(cmake/Install.cmake)
