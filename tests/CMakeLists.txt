find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_custom_target(unit_tests)
add_subdirectory(udf)
add_subdirectory(engine/runtime)
add_subdirectory(connectors/jdbc)
add_subdirectory(connectors/kafka)
add_subdirectory(transforms)
