# It needs the corpus, so `make test-corpus` builds and runs it, and ctest does not.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(corpus_test EXCLUDE_FROM_ALL ${sources})
target_link_libraries(corpus_test PRIVATE restep_harness GTest::gmock_main restep_emulator
                                          restep_rewriter)
target_compile_options(corpus_test PRIVATE -O1)
set_target_properties(corpus_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
