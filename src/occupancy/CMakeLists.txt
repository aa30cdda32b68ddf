restep_library(occupancy)
