hone_test(library SOURCES emulated_test.cc library_test.cc LIBRARIES hone_test_kit)
hone_test(gpu_library SOURCES gpu_library_test.cc LIBRARIES hone_stand_in_cuda hone_test_kit)

add_executable(pack-trials pack_trials.cc)
target_link_libraries(pack-trials PRIVATE hone_library nlohmann_json::nlohmann_json)
