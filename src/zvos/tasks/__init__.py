"""The LightningModules, and scoring a network on a data set."""
