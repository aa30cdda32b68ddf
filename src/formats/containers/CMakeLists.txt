find_package(LibLZMA REQUIRED)
restep_library(containers restep_elf restep_support
               LLVMBinaryFormat LibLZMA::LibLZMA ZLIB::ZLIB zstd::libzstd_shared)
