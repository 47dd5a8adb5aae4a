add_subdirectory(0.1)
