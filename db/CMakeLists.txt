find_package(SQLite3 REQUIRED)

hone_library(db
  SOURCES
    connection.cc
    export.cc
    import.cc
    import_rights.cc
    jobs.cc
    lines.cc
    location.cc
    log.cc
    memory_budget.cc
    plans.cc
    presence.cc
    prune.cc
    query.cc
    questions.cc
    records.cc
    schema.cc
    summaries.cc
    tokens.cc
    trials.cc
  PUBLIC hone_support
  PRIVATE SQLite::SQLite3 fmt::fmt nlohmann_json::nlohmann_json)
