hone_test(tuner SOURCES planner_test.cc tuner_test.cc LIBRARIES hone_planning hone_tuner)

# A benchmark, so no test runs it.
add_executable(replay-search replay_search.cc)
target_link_libraries(replay-search PRIVATE hone_library hone_local_runner hone_tuner fmt::fmt)
add_dependencies(replay-search hone-runner)
