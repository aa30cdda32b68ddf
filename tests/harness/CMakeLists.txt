restep_library(harness restep_support GTest::gmock)
target_include_directories(restep_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(restep_harness PRIVATE -O0)
set_source_files_properties(paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\";LLVM_DIR=\"${LLVM_TOOLS_BINARY_DIR}\"")
