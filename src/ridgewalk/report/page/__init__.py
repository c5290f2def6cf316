"""One page for a study, saved as a file or served live. Its front end is in static/."""
