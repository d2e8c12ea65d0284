hone_library(support SOURCES dtype.cc)
