hone_test(graph SOURCES direct_operators_test.cc operators_test.cc LIBRARIES hone_test_kit)
