# Apart, so that the tuner and the server need none of the compiler.
hone_library(space SOURCES space.cc PUBLIC hone_support PRIVATE nlohmann_json::nlohmann_json)
