restep_test(compiler restep_emulator restep_inspect ${CMAKE_DL_LIBS})
add_dependencies(compiler_test restep restep-build restep_passes)
