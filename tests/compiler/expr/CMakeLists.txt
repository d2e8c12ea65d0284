hone_test(expr SOURCES expr_test.cc LIBRARIES hone_expr)
