etl_add_test(
  data_test
  SOURCES byte_block_test.cpp column_test.cpp value_test.cpp ../formats/changes_test.cpp
          ../formats/delimited_encoder_test.cpp ../formats/json_census_test.cpp
          ../formats/json_predictor_test.cpp ../formats/json_test.cpp
  LIBRARIES etl_engine)
target_include_directories(data_test PRIVATE ${PROJECT_SOURCE_DIR})
