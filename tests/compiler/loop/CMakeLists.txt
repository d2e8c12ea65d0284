hone_test(loop SOURCES math_test.cc LIBRARIES hone_test_kit)
