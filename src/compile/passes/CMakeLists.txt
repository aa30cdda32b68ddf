# The passes use the shared LLVM, since the plugin must share it with the opt or clang that loads
# it. For the same reason they use nothing of restep_support, which has a static one.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/plugin\\.cpp$")
add_library(restep_ir STATIC ${sources})
target_link_libraries(restep_ir PUBLIC restep_target)

add_library(restep_passes MODULE plugin.cpp)
target_link_libraries(restep_passes PRIVATE restep_ir)
# A portable plugin takes LLVM from its host, whatever that calls the library.
if(NOT RESTEP_CONDA)
  target_link_libraries(restep_passes PRIVATE LLVM)
endif()
target_compile_definitions(restep_passes PRIVATE RESTEP_VERSION="${PROJECT_VERSION}")
