restep_library(elf restep_support LLVMBinaryFormat LLVMDebugInfoDWARF LLVMObject)

# The writer updates debug information, which in turn reads the object.
file(GLOB dwarf CONFIGURE_DEPENDS ../dwarf/*.cpp)
target_sources(restep_elf PRIVATE ${dwarf})
