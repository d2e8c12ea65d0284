hone_test(device_agent
  SOURCES compare_test.cc drift_test.cc local_runner_test.cc neighbours_test.cc phone_test.cc planted_test.cc
  LIBRARIES hone_codegen hone_compare hone_local_runner hone_phone_facts hone_schedules hone_test_kit)
