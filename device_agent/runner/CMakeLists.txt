hone_library(runner_protocol SOURCES protocol.cc PUBLIC hone_support)

add_executable(hone-runner blame.cc compare.cc guarded_buffer.cc main.cc peak.cc subjects.cc timing.cc workload.cc)
target_link_libraries(hone-runner PRIVATE hone_runner_protocol hone_runtime)
