hone_library(graph
  SOURCES
    define_attention.cc
    define_block_matmul.cc
    define_elementwise.cc
    define_gathers.cc
    define_matmul.cc
    define_movement.cc
    define_rows.cc
    define_windows.cc
    definitions.cc
    dot.cc
    functions.cc
    graph.cc
    node_kinds.cc
    operators.cc
    quantized.cc
    shapes.cc
  PUBLIC hone_expr hone_support
  PRIVATE fmt::fmt)
