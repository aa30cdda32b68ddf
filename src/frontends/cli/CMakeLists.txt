find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(restep ${sources})
target_compile_definitions(restep PRIVATE RESTEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(restep PRIVATE
  CLI11::CLI11
  restep_driver
  restep_report
  restep_hook_core
  restep_device
  restep_diff
  restep_containers
  restep_rewriter
  restep_solver
  restep_support
  restep_toolchain
)
# Start-up time is most of the cost of a small object.
if(NOT RESTEP_SANITIZE)
  target_link_options(restep PRIVATE -no-pie -static-libstdc++ -static-libgcc)
endif()
