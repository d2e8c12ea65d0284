hone_test(precision SOURCES lowering_test.cc LIBRARIES hone_precision hone_test_kit)
