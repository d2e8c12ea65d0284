hone_test(db SOURCES log_test.cc LIBRARIES hone_db)
