hone_library(local_runner SOURCES local_runner.cc PUBLIC hone_runner_protocol)
hone_library(agent SOURCES agent.cc PUBLIC hone_support PRIVATE hone_local_runner hone_proto spdlog::spdlog)
