"""From the paths that a user gives to a checked model, config and images."""
