hone_library(tuner SOURCES proposer.cc task_search.cc tuner.cc PUBLIC hone_space)
