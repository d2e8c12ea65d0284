hone_test(schedules SOURCES cases.cc property_test.cc LIBRARIES hone_local_runner hone_test_kit)
