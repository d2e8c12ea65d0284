hone_test(plan SOURCES budget_test.cc covers_test.cc LIBRARIES hone_plan)
