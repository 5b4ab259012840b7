"""What experiment trackers are told beyond the logged numbers."""
