# Most of the time to compile or lint a file goes to parsing the same library headers, so those are
# parsed once. Clang needs the same options for a precompiled header as for the file that uses it,
# so targets are grouped by their options, and each group that is large enough gets one.
#
# Include this last. No source depends on it: each still includes what it uses.

set(restep_common_headers
  <algorithm> <array> <atomic> <bitset> <chrono> <cmath> <condition_variable> <functional> <map>
  <memory> <mutex> <numeric> <optional> <set> <string> <thread> <variant> <vector>
  <llvm/ADT/ArrayRef.h> <llvm/ADT/DenseMap.h> <llvm/ADT/DenseSet.h> <llvm/ADT/STLExtras.h>
  <llvm/ADT/SmallString.h> <llvm/ADT/StringExtras.h> <llvm/ADT/StringMap.h>
  <llvm/BinaryFormat/ELF.h> <llvm/Support/Error.h> <llvm/Support/FormatVariadic.h>)
set(restep_passes_headers <llvm/IR/IRBuilder.h> <llvm/IR/Module.h> <llvm/IR/PassManager.h>)
set(restep_tests_headers <filesystem> <random> <gmock/gmock.h>)

function(restep_targets_below folder result)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner ${folders})
    restep_targets_below(${inner} more)
    list(APPEND targets ${more})
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

# Sets `kind` and `options`, which decide the target's group, and `sources`, which is empty for a
# target that cannot join one.
function(restep_classify target)
  foreach(property SOURCES SOURCE_DIR COMPILE_OPTIONS LINK_LIBRARIES PRECOMPILE_HEADERS
                   PRECOMPILE_HEADERS_REUSE_FROM)
    get_property(${property} TARGET ${target} PROPERTY ${property})
  endforeach()
  foreach(library ${LINK_LIBRARIES})
    if(TARGET ${library} AND NOT library MATCHES "::")
      get_property(inherited TARGET ${library} PROPERTY INTERFACE_COMPILE_OPTIONS)
      list(APPEND COMPILE_OPTIONS ${inherited})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES COMPILE_OPTIONS)
  if(SOURCES MATCHES "\\.c(;|$)" OR PRECOMPILE_HEADERS OR PRECOMPILE_HEADERS_REUSE_FROM)
    set(SOURCES "")
  endif()
  list(FILTER SOURCES INCLUDE REGEX "\\.cpp$")
  set(kind product)
  if(target MATCHES "_test$|^restep_harness$")
    set(kind tests)
  elseif(SOURCE_DIR MATCHES "/src/compile/(passes|backend)$")
    set(kind passes)
  endif()
  set(kind ${kind} PARENT_SCOPE)
  set(options ${COMPILE_OPTIONS} PARENT_SCOPE)
  set(sources ${SOURCES} PARENT_SCOPE)
endfunction()

# restep_share_headers(NAME TARGET...) builds one header for targets of one group.
function(restep_share_headers name)
  # Programs would otherwise be built with -fPIE, and some libraries without threads.
  set(same_for_all -fPIC -pthread)
  restep_classify(${ARGV1})
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(${name} STATIC ${PROJECT_BINARY_DIR}/empty.cpp)
  set_property(TARGET ${name} PROPERTY COMPILE_OPTIONS ${options} ${same_for_all})
  target_precompile_headers(${name} PRIVATE ${restep_common_headers} ${restep_${kind}_headers})
  if(kind STREQUAL "tests")
    target_link_libraries(${name} PRIVATE GTest::gmock)
  endif()

  foreach(target ${ARGN})
    restep_classify(${target})
    target_compile_options(${target} PRIVATE ${same_for_all})
    target_precompile_headers(${target} REUSE_FROM ${name})
    get_target_property(folder ${target} SOURCE_DIR)
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
      get_property(own SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS)
      if(own)
        set_property(SOURCE ${source} TARGET_DIRECTORY ${target}
                     PROPERTY SKIP_PRECOMPILE_HEADERS ON)
      endif()
    endforeach()
  endforeach()
endfunction()

function(restep_precompile_headers)
  restep_targets_below(${PROJECT_SOURCE_DIR} targets)
  foreach(target ${targets})
    restep_classify(${target})
    if(sources)
      string(MD5 digest "${options}")
      string(SUBSTRING ${digest} 0 6 digest)
      set(group ${kind}_headers_${digest})
      list(APPEND groups ${group})
      list(APPEND ${group}_targets ${target})
      list(APPEND ${group}_sources ${sources})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group ${groups})
    list(LENGTH ${group}_sources count)
    if(count GREATER 3)
      restep_share_headers(${group} ${${group}_targets})
    endif()
  endforeach()
endfunction()

# A compiler cache, the usual launcher, cannot cache what uses a precompiled header.
include(CMakeDependentOption)
cmake_dependent_option(RESTEP_PRECOMPILE "Precompile library headers" ON
  "CMAKE_CXX_COMPILER_ID STREQUAL Clang;NOT CMAKE_CXX_COMPILER_LAUNCHER MATCHES cache" OFF)
if(RESTEP_PRECOMPILE)
  restep_precompile_headers()
endif()
