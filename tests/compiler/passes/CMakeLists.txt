hone_test(passes SOURCES passes_test.cc LIBRARIES hone_test_kit)
