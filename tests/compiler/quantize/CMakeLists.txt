hone_test(quantize SOURCES comparison_test.cc quantize_test.cc LIBRARIES hone_quantize hone_test_kit)
