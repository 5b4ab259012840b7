"""`zvos segment` over many inputs: their folders, what is written there, and what is still to do."""
