etl_add_test(kafka_test SOURCES settings_test.cpp sink_test.cpp source_test.cpp LIBRARIES etl_kafka)
