hone_test(tasks SOURCES control_flow_test.cc partition_test.cc regions_test.cc LIBRARIES hone_test_kit)
