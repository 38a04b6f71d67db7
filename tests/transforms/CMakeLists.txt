etl_add_test(
  transforms_test
  SOURCES harness.cpp plugins_test.cpp regex_test.cpp sql/cases_test.cpp sql/planner_test.cpp
          sql/property_test.cpp transforms_test.cpp
  LIBRARIES etl_transforms)
target_compile_definitions(transforms_test PRIVATE SQL_CASES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/sql/cases")
target_include_directories(transforms_test PRIVATE ${PROJECT_SOURCE_DIR})
etl_add_test(
  window_restore_test
  SOURCES sql/window_restore_test.cpp
  LIBRARIES etl_transforms)
target_include_directories(window_restore_test PRIVATE ${PROJECT_SOURCE_DIR})
etl_add_test(
  sql_dialects_test
  SOURCES harness.cpp sql/open_tables_test.cpp sql/spark_test.cpp
  LIBRARIES etl_transforms)
target_compile_definitions(sql_dialects_test PRIVATE SQL_CASES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/sql/cases")
target_include_directories(sql_dialects_test PRIVATE ${PROJECT_SOURCE_DIR})
