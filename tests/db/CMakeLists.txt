hone_test(db SOURCES log_test.cc travel_test.cc LIBRARIES hone_db)
