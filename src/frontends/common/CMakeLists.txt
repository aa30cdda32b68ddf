restep_library(common restep_support)
