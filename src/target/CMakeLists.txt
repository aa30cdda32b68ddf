restep_library(target)
