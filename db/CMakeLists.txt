pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

hone_library(db
  SOURCES
    connection.cc
    export.cc
    import.cc
    import_rights.cc
    jobs.cc
    line_reading.cc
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
    regression.cc
    schema.cc
    slices.cc
    summaries.cc
    tokens.cc
    trials.cc
  PUBLIC hone_support
  PRIVATE PkgConfig::SQLITE fmt::fmt nlohmann_json::nlohmann_json)
