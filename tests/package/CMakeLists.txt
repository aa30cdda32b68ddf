# A sanitized library cannot be linked into the plain programs that this test builds.
if(NOT RESTEP_SANITIZE)
  add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/from-packages ${PROJECT_BINARY_DIR})
  set_tests_properties(package PROPERTIES ENVIRONMENT LLVM_TOOLS=${LLVM_TOOLS_BINARY_DIR})
endif()
