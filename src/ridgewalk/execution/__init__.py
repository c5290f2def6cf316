"""Running one trial somewhere. A worker imports this package, so it loads no numerical library."""
