hone_test(passes SOURCES merging_test.cc passes_test.cc random_graph_test.cc LIBRARIES hone_test_kit)
