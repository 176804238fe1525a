"""From a float graph and calibration images to an integer model."""
