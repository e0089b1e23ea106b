"""Takes what was learnt and a list of batches, and gives rows. The same input gives the same rows."""
