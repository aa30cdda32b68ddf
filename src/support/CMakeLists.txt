restep_library(support LLVMSupport Threads::Threads)
