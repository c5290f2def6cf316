"""The laboratory workflow, in which planned runs are written to a sheet and results are read from one."""
