# What the server and a local `hone build` decide alike.
hone_library(planning SOURCES plans.cc settings.cc transfer.cc PUBLIC hone_db hone_space hone_support)

hone_library(server
  SOURCES
    agents_service.cc
    client.cc
    device_pool.cc
    job.cc
    jobs.cc
    logged_history.cc
    server.cc
    store.cc
    tuning_run.cc
    tuning_service.cc
    worker.cc
    workers.cc
  PUBLIC hone_planning hone_proto hone_library
  PRIVATE hone_tuner spdlog::spdlog)
