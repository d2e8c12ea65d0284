hone_test(loop SOURCES dot_test.cc math_test.cc LIBRARIES hone_schedules hone_test_kit)
