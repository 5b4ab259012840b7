# logs/STAGE/version_N/metrics.csv, which every job writes.
{}
