cmake_minimum_required(VERSION 3.25)
project(etl-engine VERSION 0.1.0 DESCRIPTION "A streaming ETL engine that runs SeaTunnel job files" LANGUAGES CXX)

option(ETL_DEVELOPER "Also define the tests and the benchmark tools" OFF)

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/targets.cmake)
if(ETL_DEVELOPER)
  include(cmake/sanitizers.cmake)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

add_subdirectory(config)
add_subdirectory(engine)
add_subdirectory(udf)
add_subdirectory(transforms)
add_subdirectory(connectors/console)
add_subdirectory(connectors/file)
add_subdirectory(connectors/jdbc)
add_subdirectory(connectors/kafka)
add_subdirectory(connectors/tls)

add_subdirectory(cli)
add_subdirectory(examples/udf)

if(ETL_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
