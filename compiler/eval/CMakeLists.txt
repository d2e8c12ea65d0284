hone_library(eval SOURCES direct_operators.cc graph_interpreter.cc interpreter.cc scalar_ops.cc PUBLIC hone_graph)

# Every weight of a model passes through these loops.
target_compile_options(hone_eval PRIVATE -O2)
