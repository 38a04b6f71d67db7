find_package(absl REQUIRED)

etl_add_library(
  etl_config
  SOURCES job_error.cpp node.cpp option_spec.cpp option_values.cpp options_doc.cpp suggest.cpp
  PUBLIC fmt::fmt
  PRIVATE absl::strings)
