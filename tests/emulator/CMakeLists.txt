restep_test(emulator restep_emulator)
add_dependencies(emulator_test restep)
