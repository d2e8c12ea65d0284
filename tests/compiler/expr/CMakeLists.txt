hone_test(expr SOURCES expr_test.cc extents_test.cc LIBRARIES hone_expr)
