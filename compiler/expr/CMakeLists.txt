hone_library(expr
  SOURCES definition.cc expr.cc node.cc polynomial.cc print.cc rewrite.cc simplify.cc
  PUBLIC hone_support
  PRIVATE fmt::fmt)
