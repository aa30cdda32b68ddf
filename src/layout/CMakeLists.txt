restep_library(layout restep_hazards)
