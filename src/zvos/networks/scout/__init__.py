"""Scout, the network of the shipped models."""
