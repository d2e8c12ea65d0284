file(GLOB sources CONFIGURE_DEPENDS *.cc)
hone_library(tasks SOURCES ${sources} PUBLIC hone_graph hone_plan PRIVATE hone_eval fmt::fmt)
