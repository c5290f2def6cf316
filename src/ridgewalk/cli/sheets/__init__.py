"""The bench workflow: results come in sheets, and the next runs go out in one."""
