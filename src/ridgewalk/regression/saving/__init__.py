"""Models as JSON. A file holds numbers and names from fixed lists, and nothing in it is ever run."""
