hone_test(library SOURCES library_test.cc LIBRARIES hone_test_kit)
