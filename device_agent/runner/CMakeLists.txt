hone_library(runner_protocol SOURCES protocol.cc)
