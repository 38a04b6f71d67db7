# Builds libqdmx.so. Outside the engine's tree it needs only the installed header:
#
#   cmake -S . -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(qdmx LANGUAGES CXX)

add_library(qdmx MODULE qdmx.cpp)
set_target_properties(
  qdmx
  PROPERTIES CXX_STANDARD 17
             CXX_VISIBILITY_PRESET hidden
             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

if(TARGET etl_udf_header)
  target_link_libraries(qdmx PRIVATE etl_udf_header)
else()
  find_path(ETL_UDF_INCLUDE_DIR etl/udf.h REQUIRED)
  target_include_directories(qdmx PRIVATE ${ETL_UDF_INCLUDE_DIR})
endif()
