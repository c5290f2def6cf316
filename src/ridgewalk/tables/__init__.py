"""Files in, frames out. Nothing here prints, and nothing guesses where a cell has two readings."""
