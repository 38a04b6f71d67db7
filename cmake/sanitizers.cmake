# In a sanitizer build, links tests/sanitizers/c11_threads.cpp into every program defined after this point.

add_library(etl_c11_threads OBJECT EXCLUDE_FROM_ALL tests/sanitizers/c11_threads.cpp)
set_target_properties(etl_c11_threads PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  link_libraries(etl_c11_threads)
endif()
