# C for other processors, compiled with no headers or libraries of theirs.

set(HONE_FLAGS_x86_64 --target=x86_64-unknown-linux-gnu)
set(HONE_FLAGS_arm64 --target=aarch64-unknown-linux-gnu -mno-outline-atomics)
set(HONE_FLAGS_android --target=aarch64-unknown-linux-android29 -mno-outline-atomics)
set(HONE_FLAGS_hexagon --target=hexagon-unknown-linux-musl -mcpu=hexagonv66)

# hone_device_objects(RESULT NAME PLATFORM SOURCES ... [FLAGS ...]) gives the objects of these files of the
# project. With -emit-llvm they are bitcode.
function(hone_device_objects result name platform)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "SOURCES;FLAGS")
  set(objects "")
  foreach(source IN LISTS arg_SOURCES)
    string(MAKE_C_IDENTIFIER "${name}_${source}" stem)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${stem}.o")
    add_custom_command(OUTPUT "${object}"
      COMMAND "${HONE_BITCODE_COMPILER}" ${HONE_FLAGS_${platform}} -std=c11 -O2 -ffreestanding -fPIC -fno-ident
              -fno-stack-protector -ffp-contract=off -Wall -Wextra -Wshadow -Werror
              -Wno-missing-field-initializers ${arg_FLAGS} -I "${PROJECT_SOURCE_DIR}" -MD -MF "${object}.d"
              -c "${PROJECT_SOURCE_DIR}/${source}" -o "${object}"
      DEPENDS "${PROJECT_SOURCE_DIR}/${source}"
      DEPFILE "${object}.d")
    list(APPEND objects "${object}")
  endforeach()
  set(${result} ${objects} PARENT_SCOPE)
endfunction()

# hone_device_link(FILE OBJECTS ... [FLAGS ...]) links a file in the current binary folder.
function(hone_device_link file)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OBJECTS;FLAGS")
  add_custom_command(OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${file}"
    COMMAND "${HONE_DEVICE_LINKER}" ${arg_FLAGS} ${arg_OBJECTS} -o "${CMAKE_CURRENT_BINARY_DIR}/${file}"
    DEPENDS ${arg_OBJECTS})
endfunction()

# What stands in for a compiler runtime on Hexagon.
set(HONE_HEXAGON_BUILTINS runtime/hexagon/floats.c runtime/hexagon/gathers.c runtime/hexagon/integers.c)
