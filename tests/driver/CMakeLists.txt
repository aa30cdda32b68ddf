restep_test(commands restep_emulator)
add_dependencies(commands_test restep)
