hone_test(import SOURCES onnx_test.cc LIBRARIES hone_test_kit)
