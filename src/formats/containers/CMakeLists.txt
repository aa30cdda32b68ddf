find_package(LibLZMA REQUIRED)
# Only the headers: see coders.cpp.
find_package(BZip2 REQUIRED)
# Loading these three would take longer than rewriting a small object.
find_library(LIBARCHIVE libarchive.a REQUIRED)
find_library(LIBCRYPTO libcrypto.a REQUIRED)
find_library(LIBSQLITE libsqlite3.a REQUIRED)
restep_library(containers restep_elf restep_support LLVMBinaryFormat LLVMObject
               ${LIBARCHIVE} ${LIBCRYPTO} ${LIBSQLITE}
               LibLZMA::LibLZMA ZLIB::ZLIB zstd::libzstd_shared)

# A package holds containers, and a container may hold a package.
file(GLOB packages CONFIGURE_DEPENDS ../packages/*.cpp)
target_sources(restep_containers PRIVATE ${packages})
