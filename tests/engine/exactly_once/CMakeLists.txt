etl_add_test(exactly_once_test SOURCES protocol_test.cpp LIBRARIES etl_engine)
target_include_directories(exactly_once_test PRIVATE ../runtime)
