"""The jobs beside the full pipeline, one a file. Each is a function of the Python API and a command."""
