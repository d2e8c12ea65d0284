find_package(SQLite3 REQUIRED)

hone_library(db
  SOURCES connection.cc jobs.cc log.cc owner.cc query.cc records.cc schema.cc trials.cc
  PUBLIC hone_support
  PRIVATE SQLite::SQLite3 nlohmann_json::nlohmann_json)
