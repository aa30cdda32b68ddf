# Python cannot load a sanitized library.
if(NOT RESTEP_SANITIZE)
  add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/from-wheel ${PROJECT_BINARY_DIR})
  set_tests_properties(python PROPERTIES ENVIRONMENT LLVM_TOOLS=${LLVM_TOOLS_BINARY_DIR})
endif()
