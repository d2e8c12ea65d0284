hone_library(expr
  SOURCES definition.cc expr.cc extents.cc node.cc polynomial.cc print.cc ranges.cc rewrite.cc simplify.cc
          size_search.cc
  PUBLIC hone_support
  PRIVATE fmt::fmt)
