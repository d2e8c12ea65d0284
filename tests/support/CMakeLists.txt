hone_test(support SOURCES support_test.cc LIBRARIES hone_support)
