"""Running a model over images, and scoring and timing it."""
