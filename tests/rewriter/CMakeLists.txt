restep_test(rewriter restep_rewriter restep_emulator restep_verify)
# It checks 2^33 results in `make test-long`.
set_source_files_properties(conversion_test.cpp PROPERTIES
                            COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
