restep_library(support LLVMSupport Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS RESTEP_VERSION="${PROJECT_VERSION}")
