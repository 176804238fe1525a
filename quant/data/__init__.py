"""Images and labels, in the layouts that people keep them in."""
