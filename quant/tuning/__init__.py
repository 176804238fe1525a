"""The search for the fastest Plan that meets the accuracy goal."""
