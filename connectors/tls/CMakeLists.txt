find_package(absl REQUIRED)
find_package(OpenSSL 3 REQUIRED)

etl_add_library(
  etl_tls
  SOURCES key_store.cpp
  PUBLIC etl_config
  PRIVATE absl::cleanup OpenSSL::SSL)
