file(GLOB sources CONFIGURE_DEPENDS *.cc)
hone_library(passes SOURCES ${sources} PUBLIC hone_graph PRIVATE hone_eval)
