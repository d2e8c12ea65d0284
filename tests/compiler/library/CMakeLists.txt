hone_test(library SOURCES emulated_test.cc library_test.cc LIBRARIES hone_test_kit)
