# Apart, so that the tuner and the server need none of the compiler.
hone_library(space SOURCES space.cc PUBLIC hone_support PRIVATE nlohmann_json::nlohmann_json)

hone_library(schedules
  SOURCES
    contraction.cc
    contraction_space.cc
    family.cc
    lanes.cc
    movement.cc
    product.cc
    register_tile.cc
    row.cc
    scatter.cc
    stage_loops.cc
    transpose.cc
    vectorizer.cc
    window.cc
  PUBLIC hone_loop hone_space hone_tasks
  PRIVATE fmt::fmt)
