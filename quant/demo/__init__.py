"""The embedded demo: a small trained detector and the labelled shapes that it finds."""
