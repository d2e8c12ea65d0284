file(GLOB sources CONFIGURE_DEPENDS *.cc)
hone_library(precision SOURCES ${sources} PUBLIC hone_graph hone_plan PRIVATE hone_passes)
# Every weight of a model passes through these loops, once for each scheme.
set_property(SOURCE grouped_weights.cc integer_weights.cc PROPERTY COMPILE_OPTIONS -O2)
