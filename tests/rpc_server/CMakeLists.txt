hone_test(rpc_server
  SOURCES admission_test.cc builders_test.cc delivery_test.cc gate_test.cc settings_test.cc shutdown_test.cc store_test.cc
    turns_test.cc
  LIBRARIES hone_server)

# Stand-ins, for the end-to-end tests and for scripts/farm-benchmark.
add_executable(simulated-farm simulated_agents.cc simulated_farm.cc simulated_worker.cc)
target_link_libraries(simulated-farm PRIVATE hone_agent hone_cli hone_server)

# A benchmark, so no test runs it.
add_executable(time-look-ups time_look_ups.cc)
target_link_libraries(time-look-ups PRIVATE hone_library hone_planning)
