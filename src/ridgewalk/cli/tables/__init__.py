"""The one reader of tables, as people save them, and the writer of sheets."""
