find_package(absl REQUIRED)
find_package(CURL REQUIRED)

etl_add_library(
  etl_interop
  SOURCES job_tree.cpp
          tree_text.cpp
          flink/block_options.cpp
          flink/casts.cpp
          flink/connections.cpp
          flink/date_functions.cpp
          flink/expressions.cpp
          flink/functions.cpp
          flink/gateway.cpp
          flink/input_formats.cpp
          flink/json_path.cpp
          flink/keys.cpp
          flink/patterns.cpp
          flink/queries.cpp
          flink/ranks.cpp
          flink/relations.cpp
          flink/script.cpp
          flink/sinks.cpp
          flink/sources.cpp
          flink/sql_text.cpp
          flink/statement.cpp
          flink/submission.cpp
          flink/transforms.cpp
          flink/translation.cpp
          flink/windows.cpp
          inlong/expressions.cpp
          inlong/fields.cpp
          inlong/group.cpp
          inlong/queries.cpp
          inlong/tables.cpp
          seatunnel1/connector_options.cpp
          seatunnel1/file_input.cpp
          seatunnel1/flow.cpp
          seatunnel1/inputs.cpp
          seatunnel1/job.cpp
          seatunnel1/kafka_input.cpp
          seatunnel1/outputs.cpp
          seatunnel1/plugin_block.cpp
          seatunnel1/query_filters.cpp
          seatunnel1/row_filters.cpp
          seatunnel1/vocabulary.cpp
          sql_file/datagen_table.cpp
          sql_file/database_tables.cpp
          sql_file/file_table.cpp
          sql_file/format_metadata.cpp
          sql_file/formats.cpp
          sql_file/kafka_tables.cpp
          sql_file/script.cpp
          sql_file/script_grammar.cpp
          sql_file/settings.cpp
          sql_file/table_options.cpp
          sql_file/translation.cpp
  PUBLIC etl_engine
  PRIVATE etl_transforms absl::strings absl::time CURL::libcurl)
etl_compile_by_folder(etl_interop)
