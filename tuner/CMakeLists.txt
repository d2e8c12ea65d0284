find_library(HONE_XGBOOST xgboost REQUIRED)

hone_library(tuner
  SOURCES batch_price.cc cost_model.cc lanes.cc planner.cc proposer.cc task_search.cc task_search_code.cc
    tuner.cc
  PUBLIC hone_plan hone_space
  PRIVATE fmt::fmt "${HONE_XGBOOST}" -l:libgomp.so.1)
