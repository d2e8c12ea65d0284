hone_test(plan SOURCES covers_test.cc LIBRARIES hone_plan)
