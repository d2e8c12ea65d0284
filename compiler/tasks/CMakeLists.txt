file(GLOB sources CONFIGURE_DEPENDS *.cc)
hone_library(tasks SOURCES ${sources} PUBLIC hone_graph PRIVATE hone_eval fmt::fmt)
