find_package(absl REQUIRED)
find_package(spdlog REQUIRED)

etl_add_library(
  etl_engine
  SOURCES data/batch.cpp
          data/column.cpp
          data/column_builder.cpp
          data/table.cpp
          data/text.cpp
          data/type.cpp
          io/file_system.cpp
          log.cpp
          plugin/function.cpp
  PUBLIC etl_config absl::strings Threads::Threads
  PRIVATE spdlog::spdlog)
