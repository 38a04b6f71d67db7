add_library(etl_udf_header INTERFACE)
target_include_directories(etl_udf_header INTERFACE include)
add_library(etl-engine::udf ALIAS etl_udf_header)
install(
  DIRECTORY include/etl
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
  COMPONENT udf-header)

etl_add_library(
  etl_udf
  SOURCES library_function.cpp loader.cpp result_column.cpp abi_binding.cpp abi_call.cpp library_aggregate.cpp
  PUBLIC etl_engine
  PRIVATE etl_udf_header ${CMAKE_DL_LIBS})
target_compile_definitions(etl_udf PRIVATE ETL_UDF_NO_WRAPPER)
