find_package(CLI11 REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(simdjson REQUIRED)

etl_add_library(
  etl_cli
  SOURCES builtin_plugins.cpp
          catalog/catalog.cpp
          catalog/describe_command.cpp
          catalog/json_schema.cpp
          catalog/list_command.cpp
          check_command.cpp
          connect_check.cpp
          convert_command.cpp
          diagnostics.cpp
          flink_command.cpp
          http/address.cpp
          http/figures.cpp
          http/listener.cpp
          http/prometheus.cpp
          http/protocol.cpp
          http/status_json.cpp
          http/status_server.cpp
          http/trend.cpp
          infer/csv_layout.cpp
          infer/infer_command.cpp
          infer/job_writer.cpp
          infer/json_layout.cpp
          infer/json_shapes.cpp
          infer/names.cpp
          infer/properties.cpp
          infer/sample.cpp
          infer/scalars.cpp
          loaded_job.cpp
          missing_plugins.cpp
          new_udf/new_udf_command.cpp
          preview/explain_command.cpp
          preview/preview_command.cpp
          preview/sampling.cpp
          program.cpp
          replay_command.cpp
          report.cpp
          restart.cpp
          rewind_command.cpp
          rewind_report.cpp
          rewind_state.cpp
          run_command.cpp
          show_command.cpp
          stop_signals.cpp
          testing/case_folder.cpp
          testing/case_run.cpp
          testing/difference.cpp
          testing/fixture_source.cpp
          testing/judge.cpp
          testing/offline_job.cpp
          testing/reports.cpp
          testing/rows.cpp
          testing/test_command.cpp
          watch/progress_reporter.cpp
          watch/summary_file.cpp
          watch/watch.cpp
          folded_rows.cpp
          testing/fixture_lookup.cpp
  PUBLIC etl_engine
  PRIVATE etl_assert etl_console etl_fake etl_file etl_interop etl_jdbc etl_kafka etl_mysql_cdc etl_transforms etl_udf
          CLI11::CLI11)
target_link_libraries(etl_cli PRIVATE ICU::uc simdjson::simdjson)
# The files of one folder are compiled together. program.cpp stands alone, since CLI11 takes as long as all the rest.
get_target_property(cli_sources etl_cli SOURCES)
list(REMOVE_ITEM cli_sources program.cpp)
foreach(source IN LISTS cli_sources)
  get_filename_component(group cli/${source} DIRECTORY)
  string(MAKE_C_IDENTIFIER ${group} group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_target_properties(etl_cli PROPERTIES UNITY_BUILD_MODE GROUP)

pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib>=0.11)
target_link_libraries(etl_cli PRIVATE PkgConfig::httplib)
file(GLOB status_page CONFIGURE_DEPENDS http/page/*)
etl_embed_files(etl_cli ${status_page})

file(GLOB udf_template CONFIGURE_DEPENDS new_udf/template/*)
etl_embed_files(etl_cli ${udf_template})

etl_installed_path(package_folder_from_program ${CMAKE_INSTALL_BINDIR} ${ETL_PACKAGE_FOLDER})
target_compile_definitions(etl_cli PRIVATE ETL_PACKAGE_FOLDER_FROM_PROGRAM="${package_folder_from_program}")
etl_installed_path(udf_folder_from_program ${CMAKE_INSTALL_BINDIR} ${ETL_UDF_FOLDER})
target_compile_definitions(etl_cli PRIVATE ETL_UDF_FOLDER_FROM_PROGRAM="${udf_folder_from_program}")
target_compile_definitions(etl_cli PRIVATE ETL_VERSION="${PROJECT_VERSION}")

add_executable(etl-engine main.cpp)
target_link_libraries(etl-engine PRIVATE etl_cli)
target_link_options(etl-engine PRIVATE LINKER:-z,relro,-z,now) # Its table of library calls is then read-only.
set_target_properties(etl-engine PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS etl-engine)

if(ETL_DEVELOPER)
  add_executable(write_reference write_reference.cpp)
  target_link_libraries(write_reference PRIVATE etl_cli etl_transforms)
endif()
