hone_test(gpu_emulator SOURCES emulator_test.cc LIBRARIES hone_gpu_emulator)
