"""What one viewer holds: the open case, its layers, and what is saved as it changes."""
