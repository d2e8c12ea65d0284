# How a folder declares its library and its tests.

# hone_folders(FOLDER...) adds each folder, and then each one's mirror under tests/.
function(hone_folders)
  set(folders ${ARGN})
  if(HONE_TESTS)
    list(TRANSFORM ARGN PREPEND "tests/" OUTPUT_VARIABLE mirrors)
    list(APPEND folders tests/stand_ins/cuda tests/kit ${mirrors} tests/fuzz)
  endif()
  foreach(folder IN LISTS folders)
    if(EXISTS "${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt")
      add_subdirectory("${folder}")
    endif()
  endforeach()
endfunction()

# hone_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) defines the static library hone_NAME.
function(hone_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(hone_${name} STATIC ${arg_SOURCES})
  target_include_directories(hone_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(hone_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  set_property(TARGET hone_${name} PROPERTY EXCLUDE_FROM_ALL ON)
endfunction()

# UBSan looks for a signature in the bytes before a function that it calls. Generated code has none, and may
# start its page.
function(hone_calls_generated_code target)
  if(HONE_SANITIZERS MATCHES undefined)
    target_compile_options(${target} PRIVATE -fno-sanitize=function)
  endif()
endfunction()

# hone_test(NAME SOURCES ... LIBRARIES ...) defines the GoogleTest program NAME_test.
function(hone_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  set_property(TARGET ${name}_test PROPERTY RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test_bin")
  set(properties TIMEOUT 600 LABELS ${name})
  if(HONE_LLVM EQUAL 19)
    list(APPEND properties SKIP_REGULAR_EXPRESSION "SKIPPED|needs a hone that is built with LLVM 22")
  endif()
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES ${properties})
endfunction()

# hone_embed(TARGET FUNCTION FILE) gives the target `std::string_view hone::FUNCTION()`: the file's bytes.
function(hone_embed target function file)
  add_custom_command(OUTPUT ${function}.cc
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${file}" -DOUTPUT=${function}.cc -DFUNCTION=${function}
            -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    DEPENDS "${file}" "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
  target_sources(${target} PRIVATE ${function}.cc)
endfunction()
