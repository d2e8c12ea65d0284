# Apart, so that the tuner and the server need none of the compiler.
hone_library(space SOURCES space.cc PUBLIC hone_support PRIVATE nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *.cc gpu/*.cc)
list(FILTER sources EXCLUDE REGEX "/space\\.cc$")
hone_library(schedules SOURCES ${sources} PUBLIC hone_loop hone_space hone_tasks PRIVATE fmt::fmt)
