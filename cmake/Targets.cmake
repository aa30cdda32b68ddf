# One folder is one target, made of every source file below it.

function(restep_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# restep_library(NAME DEPENDENCY...) defines the static library restep_NAME.
function(restep_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(restep_${name} STATIC ${sources})
  target_link_libraries(restep_${name} PUBLIC ${ARGN})
endfunction()

# restep_test(NAME DEPENDENCY...) defines the GoogleTest program NAME_test.
function(restep_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE restep_harness GTest::gmock_main ${ARGN})
  # Tests spend their time in the product; optimising them only slows the build.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
