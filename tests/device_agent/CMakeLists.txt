hone_test(device_agent
  SOURCES drift_test.cc planted_test.cc sandbox_test.cc
  LIBRARIES hone_codegen hone_local_runner hone_sandbox hone_schedules hone_test_kit)
