add_test(NAME structure COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/includes ${PROJECT_SOURCE_DIR}/src)
