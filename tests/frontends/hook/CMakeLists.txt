find_path(HSA_INCLUDE_DIR hsa/hsa_api_trace.h HINTS /opt/rocm/include REQUIRED)

add_library(stand_in_rocr STATIC stand_in/rocr.cpp)
target_include_directories(stand_in_rocr SYSTEM PUBLIC ${HSA_INCLUDE_DIR})
target_link_libraries(stand_in_rocr PUBLIC restep_emulator restep_harness ${CMAKE_DL_LIBS})
target_compile_options(stand_in_rocr PUBLIC -O0)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_executable(hsa_application stand_in/application.cpp)
target_link_libraries(hsa_application PRIVATE stand_in_rocr)

# The same under ROCr's own name, in a folder to put on the search path.
add_library(stand_in_library SHARED stand_in/library.cpp)
target_link_libraries(stand_in_library PRIVATE stand_in_rocr)
target_link_options(stand_in_library PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(stand_in_library PROPERTIES OUTPUT_NAME hsa-runtime64 SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stand_in)

restep_test(hook restep_hook_core stand_in_rocr)
add_dependencies(hook_test hsa_application stand_in_library restep restep_hook)

# A second hook, whose shared state is built under ThreadSanitizer. To watch the rewriter's own
# threads as well, configure with -DRESTEP_SANITIZE=thread.
include(CheckSourceRuns)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_source_runs(CXX "int main() {}" RESTEP_HAVE_TSAN)
if(RESTEP_HAVE_TSAN AND NOT RESTEP_SANITIZE)
  set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
  set(hook ${PROJECT_SOURCE_DIR}/src/frontends/hook)
  get_target_property(sources restep_hook SOURCES)
  add_library(hook_tsan MODULE ${sources} ${hook}/cache.cpp ${hook}/memo.cpp)
  target_link_libraries(hook_tsan PRIVATE restep_hook_core restep_rewriter)
  target_link_options(hook_tsan PRIVATE LINKER:--version-script=${hook}/library/exports.map
                      LINKER:--build-id LINKER:-z,nodelete)
  target_compile_options(hook_tsan PRIVATE -O0 -g1 -fsanitize=thread)

  add_executable(hsa_application_tsan stand_in/application.cpp)
  target_link_libraries(hsa_application_tsan PRIVATE stand_in_rocr -fsanitize=thread)
  target_compile_options(hsa_application_tsan PRIVATE -g1 -fsanitize=thread)

  add_dependencies(hook_test hook_tsan hsa_application_tsan)
  target_compile_definitions(hook_test PRIVATE
    THREAD_SANITIZED_HOOK="$<TARGET_FILE:hook_tsan>"
    THREAD_SANITIZED_APPLICATION="$<TARGET_FILE:hsa_application_tsan>")
endif()
