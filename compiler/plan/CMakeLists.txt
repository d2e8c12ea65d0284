# Apart, so that the tuner and the server need none of the compiler.
hone_library(plan SOURCES covers.cc region.cc PUBLIC hone_support)
