hone_test(tuner SOURCES tuner_test.cc LIBRARIES hone_tuner)
