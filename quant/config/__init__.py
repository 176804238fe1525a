"""The YAML config: Neural Compressor 1.x's schema, extended with pre- and postprocessing."""
