file(GLOB sources CONFIGURE_DEPENDS *.cpp)
restep_shared_library(restep_api ${CMAKE_CURRENT_SOURCE_DIR}/exports.map ${sources})
target_compile_definitions(restep_api PRIVATE RESTEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(restep_api PRIVATE restep_device restep_driver restep_common restep_report)
set_target_properties(restep_api PROPERTIES OUTPUT_NAME restep EXPORT_NAME restep
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
