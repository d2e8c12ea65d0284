# Apart, so that the tuner and the server need none of the compiler.
hone_library(plan SOURCES budget.cc covers.cc recipe.cc region.cc PUBLIC hone_support
  PRIVATE nlohmann_json::nlohmann_json)
