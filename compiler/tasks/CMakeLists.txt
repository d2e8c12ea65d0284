hone_library(tasks
  SOURCES choose_layout.cc fuse.cc layout.cc partition.cc sizes.cc task.cc trial_ranges.cc views.cc
  PUBLIC hone_graph
  PRIVATE hone_eval fmt::fmt)
