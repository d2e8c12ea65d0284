hone_test(tasks SOURCES partition_test.cc regions_test.cc LIBRARIES hone_test_kit)
