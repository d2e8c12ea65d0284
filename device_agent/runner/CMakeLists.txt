hone_library(runner_protocol SOURCES protocol.cc PUBLIC hone_support)
hone_library(compare SOURCES compare.cc PUBLIC hone_support)

add_executable(hone-runner blame.cc main.cc peak.cc referee.cc subjects.cc timing.cc workload.cc)
target_link_libraries(hone-runner PRIVATE hone_compare hone_probe hone_runner_protocol hone_runtime hone_sandbox)
