hone_test(support
  SOURCES control_groups_test.cc machine_lock_test.cc sandbox_test.cc support_test.cc
  LIBRARIES hone_sandbox hone_support)
