cmake_minimum_required(VERSION 3.25)

# LLVM 22 is a dependency anyway, so its compiler is the default.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER clang++-22)
endif()
if(NOT DEFINED CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
  find_program(CMAKE_C_COMPILER clang-22)
endif()

project(restep VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Rewrites gfx1250 B0 code objects for the A0 stepping")

option(RESTEP_WERROR "Treat compiler warnings as errors" OFF)
set(RESTEP_SANITIZE "" CACHE STRING "Sanitizers for all targets, as in -fsanitize=")
option(RESTEP_FUZZ "Instrument for libFuzzer; see fuzz/CMakeLists.txt" OFF)
option(BUILD_TESTING "Build the tests" ON)
set(RESTEP_CONDA "" CACHE PATH "The environment for a portable build; see cmake/Portable.cmake")

if(RESTEP_CONDA)
  include(cmake/Portable.cmake)
endif()
include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

restep_add_subdirectories(src)
include(cmake/Install.cmake)
add_subdirectory(bench)
add_subdirectory(fuzz)
if(BUILD_TESTING)
  enable_testing()
  find_package(GTest REQUIRED)
  restep_add_subdirectories(tests)
endif()
include(cmake/Precompile.cmake)
