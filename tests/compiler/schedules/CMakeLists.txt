hone_test(schedules SOURCES cases.cc gpu_test.cc property_test.cc
  LIBRARIES hone_gpu_emulator hone_local_runner hone_schedules hone_test_kit)
