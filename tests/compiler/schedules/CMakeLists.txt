hone_test(schedules SOURCES cases.cc decoder_cases.cc gpu_cases.cc generated_code_test.cc gpu_test.cc numerics_test.cc property_test.cc
  precision_cases.cc region_cases.cc task_text_test.cc
  space_test.cc
  LIBRARIES hone_gpu_emulator hone_local_runner hone_schedules hone_test_kit)
set_source_files_properties(generated_code_test.cc PROPERTIES COMPILE_DEFINITIONS HONE_LLVM=${HONE_LLVM})
