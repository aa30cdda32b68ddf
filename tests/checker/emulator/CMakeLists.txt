restep_test(emulator restep_emulator)
add_dependencies(emulator_test restep)
add_test(NAME demo COMMAND ${PROJECT_SOURCE_DIR}/examples/demo $<TARGET_FILE:restep>
                           ${CMAKE_CURRENT_BINARY_DIR}/demo)
