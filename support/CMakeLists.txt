hone_library(support
  SOURCES control_groups.cc current_error.cc display.cc dtype.cc files.cc hash.cc hexagon_object.cc host.cc
    machine_lock.cc npy.cc
    process_limits.cc shared_object.cc small_float.cc subprocess.cc target.cc tensor.cc text.cc version.cc
  PUBLIC Threads::Threads
  PRIVATE hone_runtime fmt::fmt OpenSSL::Crypto ${CMAKE_DL_LIBS})
set_property(SOURCE version.cc PROPERTY COMPILE_DEFINITIONS "HONE_VERSION=\"${PROJECT_VERSION}\"")

pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
hone_library(sandbox SOURCES sandbox.cc PUBLIC hone_support PRIVATE PkgConfig::SECCOMP)
