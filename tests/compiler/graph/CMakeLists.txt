hone_test(graph SOURCES operators_test.cc LIBRARIES hone_test_kit)
