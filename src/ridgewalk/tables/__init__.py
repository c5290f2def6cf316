"""Reading tables from files. This package never prints, and never guesses at an ambiguous cell."""
