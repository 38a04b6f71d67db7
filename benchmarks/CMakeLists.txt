find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(bench_rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(bench_mariadb REQUIRED IMPORTED_TARGET libmariadb)

etl_add_library(
  etl_bench
  SOURCES records.cpp
  PUBLIC etl_engine PkgConfig::bench_rdkafka OpenSSL::Crypto)

add_executable(fill_topic fill_topic.cpp)
target_link_libraries(fill_topic PRIVATE etl_bench)

add_executable(check_rows check_rows.cpp)
target_link_libraries(check_rows PRIVATE etl_bench simdjson::simdjson)

add_executable(fill_auctions fill_auctions.cpp)
target_link_libraries(fill_auctions PRIVATE etl_bench)

add_executable(bare_consumer bare_consumer.cpp)
target_link_libraries(bare_consumer PRIVATE etl_bench simdjson::simdjson)

add_executable(bulk_load bulk_load.cpp)
target_link_libraries(bulk_load PRIVATE etl_bench PkgConfig::bench_mariadb PostgreSQL::PostgreSQL)
