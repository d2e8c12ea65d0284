hone_test(runtime SOURCES pool_test.cc LIBRARIES hone_runtime)

# A benchmark, so no test runs it.
add_executable(time-pool time_pool.cc)
target_link_libraries(time-pool PRIVATE hone_runtime fmt::fmt)
