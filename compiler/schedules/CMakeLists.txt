# Apart, so that the tuner and the server need none of the compiler.
file(GLOB sources CONFIGURE_DEPENDS space/*.cc)
hone_library(space SOURCES ${sources} PUBLIC hone_support PRIVATE nlohmann_json::nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/schedules/space/")
hone_library(schedules SOURCES ${sources} PUBLIC hone_loop hone_space hone_tasks PRIVATE fmt::fmt)
