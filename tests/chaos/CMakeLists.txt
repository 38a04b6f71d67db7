add_library(chaos_draw MODULE draw.cpp)
target_link_libraries(chaos_draw PRIVATE etl_udf_header)
set_target_properties(chaos_draw PROPERTIES CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
