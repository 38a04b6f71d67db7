find_package(absl REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq>=14)
find_library(MYSQLCPPCONN_LIBRARY mysqlcppconn REQUIRED)

etl_add_library(
  etl_jdbc
  SOURCES change_applier.cpp
          change_encoder.cpp
          connection.cpp
          connection_pool.cpp
          delivery.cpp
          driver_parameters.cpp
          endpoint.cpp
          exactly_once.cpp
          key_hash.cpp
          marker_table.cpp
          mysql_connection.cpp
          neighbours.cpp
          newcomers.cpp
          offset_table.cpp
          own_input.cpp
          postgres_connection.cpp
          query.cpp
          row_encoder.cpp
          scan.cpp
          session_locks.cpp
          settings.cpp
          sink.cpp
          sql_text.cpp
          sqlite_connection.cpp
          target.cpp
          writer.cpp
          source/column_types.cpp
          source/options.cpp
          source/reader.cpp
          source/row_builder.cpp
          source/selection.cpp
          source/source.cpp
          source/splits.cpp
          source/table_paths.cpp
          source/table_split.cpp
          column_fit.cpp
          probe.cpp
          source/key_filter.cpp
          source/lookup.cpp
          source/lookup_cache.cpp
          column_changes.cpp
  PUBLIC etl_engine
  PRIVATE etl_tls absl::time OpenSSL::Crypto PkgConfig::libpq SQLite::SQLite3 ${MYSQLCPPCONN_LIBRARY})
