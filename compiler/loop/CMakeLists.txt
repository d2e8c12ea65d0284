hone_library(loop SOURCES builder.cc fit.cc function.cc gates.cc math.cc tiles.cc PUBLIC hone_expr PRIVATE fmt::fmt)
