hone_test(support SOURCES control_groups_test.cc machine_lock_test.cc support_test.cc LIBRARIES hone_support)
