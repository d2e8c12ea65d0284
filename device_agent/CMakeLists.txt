hone_library(local_runner SOURCES drift.cc local_runner.cc PUBLIC hone_runner_protocol)
hone_library(phone_facts SOURCES cores.cc phone_health.cc PUBLIC hone_support PRIVATE hone_runtime)
hone_library(agent
  SOURCES adb.cc agent.cc emulated_device.cc gpu_device.cc local_device.cc orders.cc phone.cc phone_setup.cc shift.cc
  PUBLIC hone_proto hone_support
  PRIVATE hone_emulator hone_local_runner hone_phone_facts spdlog::spdlog)
