hone_library(probe
  SOURCES gpu.cc gpu_probe.cc guarded_buffer.cc guards.c loaded_code.cc loading.c neighbours.c obey.c probe.cc
  PUBLIC hone_support
  PRIVATE hone_runtime ${CMAKE_DL_LIBS})
set_source_files_properties(guards.c loading.c neighbours.c obey.c PROPERTIES COMPILE_OPTIONS -ffreestanding)
hone_calls_generated_code(hone_probe)

hone_library(emulator SOURCES emulator.cc PUBLIC hone_probe)

foreach(plugin alignment_plugin counter_plugin)
  add_library(hone_${plugin} MODULE ${plugin}.c qemu_plugin.c)
  target_include_directories(hone_${plugin} PRIVATE "${PROJECT_SOURCE_DIR}")
  # qemu loads it, and has no sanitizer's runtime.
  target_compile_options(hone_${plugin} PRIVATE -fno-sanitize=all)
  target_link_options(hone_${plugin} PRIVATE -fno-sanitize=all)
  hone_embed(hone_emulator ${plugin} $<TARGET_FILE:hone_${plugin}>)
endforeach()

# embed_probe(NAME PLATFORM OWN ... [SOURCES ...] [NEEDS ...] [FLAGS ...]) builds the program that NAME() gives.
# OWN are files of this folder, and NEEDS are the sonames of the system's libraries.
function(embed_probe name platform)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "OWN;SOURCES;NEEDS;FLAGS")
  list(TRANSFORM arg_OWN PREPEND device_agent/probe/)
  hone_device_objects(objects ${name} ${platform}
    SOURCES ${arg_OWN} ${arg_SOURCES} device_agent/probe/neighbours.c device_agent/probe/obey.c
            runtime/arena.c runtime/cpu.c runtime/pool.c)
  foreach(soname IN LISTS arg_NEEDS)
    hone_device_link(${name}_${soname} FLAGS -shared -m aarch64linux --soname=${soname} /dev/null)
    list(APPEND objects "${CMAKE_CURRENT_BINARY_DIR}/${name}_${soname}")
  endforeach()
  hone_device_link(${name}.elf OBJECTS ${objects} FLAGS ${arg_FLAGS} --strip-all)
  hone_embed(hone_emulator ${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}.elf")
endfunction()

set(linux guards.c loading.c stream.c)
set(dynamic -pie --unresolved-symbols=ignore-all -z now)
embed_probe(emulated_arm64_probe arm64 OWN ${linux} arm64/emulated.c NEEDS libc.so.6
  FLAGS ${dynamic} --dynamic-linker=/lib/ld-linux-aarch64.so.1 --export-dynamic-symbol=clock_gettime)
embed_probe(phone_probe android OWN ${linux} arm64/phone.c SOURCES runtime/arm64/dsp.c NEEDS libc.so libdl.so
  FLAGS ${dynamic} --dynamic-linker=/system/bin/linker64 -z max-page-size=16384)
embed_probe(emulated_hexagon_probe hexagon
  OWN guards.c stream.c hexagon/emulated_loader.c hexagon/emulated_system.c hexagon/loading.c
  SOURCES runtime/hexagon/integers.c
  FLAGS -static)
embed_probe(dsp_probe hexagon OWN hexagon/loading.c hexagon/skeleton.c
  SOURCES runtime/hexagon/integers.c runtime/hexagon/power.c
  FLAGS -shared -Bsymbolic --soname=libhone_probe_skel.so --hash-style=sysv --no-rosegment -z norelro -z now
        -z max-page-size=4096 -z separate-loadable-segments)
