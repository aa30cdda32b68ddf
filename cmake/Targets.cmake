# A folder with a CMakeLists.txt is one target, made of every source file below it that no other
# such folder takes.

function(restep_add_subdirectories parent)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# restep_library(NAME DEPENDENCY...) defines the static library restep_NAME.
function(restep_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB inner_lists */CMakeLists.txt)
  foreach(list ${inner_lists})
    get_filename_component(folder ${list} DIRECTORY)
    file(GLOB_RECURSE taken ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${taken})
  endforeach()
  add_library(restep_${name} STATIC ${sources})
  target_link_libraries(restep_${name} PUBLIC ${ARGN})
endfunction()

# restep_shared_library(NAME VERSION_SCRIPT SOURCE...) defines libNAME.so, for other people's
# processes. It exports only what the script lists, and carries its own LLVM and C++ library, so it
# neither sees nor disturbs the ones that its host has loaded.
function(restep_shared_library name script)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${script} LINKER:-Bsymbolic LINKER:--build-id=sha1 LINKER:-z,nodelete)
  set_property(TARGET ${name} APPEND PROPERTY LINK_DEPENDS ${script})
  if(NOT RESTEP_SANITIZE)
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
  endif()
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
