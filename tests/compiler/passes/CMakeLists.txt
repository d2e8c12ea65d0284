hone_test(passes SOURCES integer_passes_test.cc merging_test.cc passes_test.cc random_graph_test.cc
  LIBRARIES hone_test_kit)
