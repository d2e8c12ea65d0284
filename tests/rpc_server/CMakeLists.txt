hone_test(rpc_server SOURCES device_pool_test.cc settings_test.cc LIBRARIES hone_server)
