"""A training job as the command line runs it: its config, stages, processes, folder and provenance."""
