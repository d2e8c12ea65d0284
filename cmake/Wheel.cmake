# The toolchain for `pip install`, which has no preset. It comes before project().

execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../scripts/lib/pip-toolchain"
  OUTPUT_VARIABLE settings ERROR_VARIABLE complaint RESULT_VARIABLE status OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "hone cannot be built from its source here. Its wheel needs none of this.\n ${complaint}")
endif()
string(REPLACE "\n" ";" settings "${settings}")
foreach(setting IN LISTS settings)
  string(REGEX MATCH "^([^=]+)=(.*)" pair "${setting}")
  if(CMAKE_MATCH_1 STREQUAL "CMAKE_PREFIX_PATH")
    # pip has set this one already. Without conda's prefix first, its libraries would mix with the system's.
    list(PREPEND CMAKE_PREFIX_PATH "${CMAKE_MATCH_2}")
  else()
    set(${CMAKE_MATCH_1} "${CMAKE_MATCH_2}" CACHE STRING "")
  endif()
endforeach()
set(CMAKE_EXE_LINKER_FLAGS -fuse-ld=lld CACHE STRING "")
