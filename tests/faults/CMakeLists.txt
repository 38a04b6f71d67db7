# The engine with faults that tests can inject; see docs/fault-testing.md. It is never installed.
add_executable(etl-engine-faults fault.cpp faulty_disk.cpp main.cpp undo_journal.cpp)
target_link_libraries(etl-engine-faults PRIVATE etl_cli)
set_target_properties(etl-engine-faults PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
